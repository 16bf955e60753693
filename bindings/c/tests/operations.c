// Each C function gives the right result on the host.

#include "testing.h"

static float matrix[] = {3, 1, 2, 0, 5, 4};
#define MATRIX TENSOR(matrix, 2, 3)

static void reductions(void) {
    float out[3];
    const struct {
        ww_reduction reduction;
        double first, second;
    } rows[] = {{WW_SUM, 6, 9}, {WW_PRODUCT, 6, 0}, {WW_MEAN, 2, 3},
                {WW_MIN, 1, 0}, {WW_MAX, 3, 5},     {WW_LOGSUMEXP, 3.407606, 5.318175}};
    for (size_t row = 0; row < LENGTH(rows); ++row) {
        OK(ww_reduce(MATRIX, rows[row].reduction, ww_axis(-1), TENSOR(out, 2), NULL));
        STARTS(out, rows[row].first, rows[row].second);
    }
    int64_t indices[2];
    OK(ww_reduce(MATRIX, WW_ARGMIN, ww_axis(1), FLAT(indices), NULL));
    STARTS(indices, 1, 0);
    OK(ww_reduce(MATRIX, WW_ARGMAX, ww_axis(1), FLAT(indices), NULL));
    STARTS(indices, 0, 1);
    bool flags[2];
    OK(ww_reduce(MATRIX, WW_ANY, ww_axis(1), FLAT(flags), NULL));
    STARTS(flags, true, true);
    OK(ww_reduce(MATRIX, WW_ALL, ww_axis(1), FLAT(flags), NULL));
    STARTS(flags, true, false);
    OK(ww_variance(MATRIX, 1, ww_axis(1), TENSOR(out, 2), NULL));
    STARTS(out, 1, 7);
    OK(ww_standard_deviation(MATRIX, 0, ww_axis(0), FLAT(out), NULL));
    STARTS(out, 1.5, 2, 1);
}

static void parts(void) {
    float out[3];
    OK(ww_reduce(MATRIX, WW_SUM, ww_whole(), SCALAR(out), NULL));
    STARTS(out, 15);
    OK(ww_reduce(MATRIX, WW_SUM, ww_axis(0), TENSOR(out, 1, 3), NULL));
    STARTS(out, 3, 6, 6);
    OK(ww_reduce(TENSOR(matrix, 2, 3, 1), WW_MAX, ww_axes(LIST(int64_t, 0, -1), 2), FLAT(out), NULL));
    STARTS(out, 3, 5, 4);
    OK(ww_reduce(FLAT(matrix), WW_SUM, ww_segments(VECTOR(int32_t, 0, 2, 2, 6)), FLAT(out), NULL));
    STARTS(out, 4, 0, 11);
}

static void the_output_chooses_the_type(void) {
    int64_t wide[1];
    OK(ww_reduce(VECTOR(int32_t, INT32_MAX, 1), WW_SUM, ww_whole(), SCALAR(wide), NULL));
    CHECK(wide[0] == INT32_MAX + 1LL);
    float mean[1];
    OK(ww_reduce(VECTOR(int32_t, 1, 2), WW_MEAN, ww_whole(), SCALAR(mean), NULL));
    STARTS(mean, 1.5);
}

static void layouts(void) {
    int32_t numbers[] = {0, 1, 2, 3, 4, 5};
    double out[6] = {0};
    DLTensor view = *TENSOR(numbers, 3);
    view.byte_offset = 8;
    OK(ww_copy(&view, TENSOR(out, 3), NULL));
    STARTS(out, 2, 3, 4, 0);

    DLTensor with_gaps = *TENSOR(out, 3);
    with_gaps.strides = LIST(int64_t, 2);
    with_gaps.byte_offset = sizeof(double);
    view.strides = LIST(int64_t, -1);
    OK(ww_cumulative_sum(&view, ww_whole(), false, &with_gaps, NULL));
    STARTS(out, 2, 2, 4, 3, 0, 3);

    DLTensor *empty = TENSOR((float *)NULL, 2, 0);
    OK(ww_sort(empty, WW_ASCENDING, ww_axis(1), empty, NULL));
    OK(ww_reduce(empty, WW_PRODUCT, ww_axis(1), TENSOR(out, 2), NULL));
    STARTS(out, 1, 1);
}

static void sums_softmax_and_quantiles(void) {
    float out[8];
    OK(ww_cumulative_sum(MATRIX, ww_axis(1), true, TENSOR(out, 2, 4), NULL));
    STARTS(out, 0, 3, 4, 6, 0, 0, 5, 9);

    float logits[] = {0, logf(9), 0, logf(9)};
    OK(ww_softmax(TENSOR(logits, 2, 2), (ww_setting){0, VECTOR(float, 1, 2)}, ww_axis(1), TENSOR(out, 2, 2), NULL));
    STARTS(out, 0.1, 0.9, 0.25, 0.75);
    OK(ww_log_softmax(TENSOR(logits, 2), (ww_setting){2, NULL}, ww_whole(), TENSOR(out, 2), NULL));
    STARTS(out, log(0.25), log(0.75));

    const struct {
        ww_quantile_method method;
        double first, second;
    } rows[] = {{WW_LINEAR, 1.25, 3.75}, {WW_LOWER, 1, 3}, {WW_HIGHER, 2, 4},
                {WW_NEAREST, 1, 4}, {WW_MIDPOINT, 1.5, 3.5}};
    for (size_t row = 0; row < LENGTH(rows); ++row) {
        OK(ww_quantile(MATRIX, LIST(double, 0.25, 0.75), 2, rows[row].method, ww_whole(), TENSOR(out, 2), NULL));
        STARTS(out, rows[row].first, rows[row].second);
    }
    OK(ww_quantile(MATRIX, LIST(double, 0.5), 1, WW_LINEAR, ww_axis(1), TENSOR(out, 1, 2, 1), NULL));
    STARTS(out, 2, 4);
}

static void orders(void) {
    float values[6];
    int64_t indices[6];
    OK(ww_sort(MATRIX, WW_DESCENDING, ww_axis(1), TENSOR(values, 2, 3), NULL));
    STARTS(values, 3, 2, 1, 5, 4, 0);
    OK(ww_sort(FLAT(values), WW_ASCENDING, ww_whole(), FLAT(values), NULL));
    STARTS(values, 0, 1, 2, 3, 4, 5);
    OK(ww_sort(FLAT(values), WW_DESCENDING, ww_segments(VECTOR(int64_t, 1, 3, 5)), FLAT(values), NULL));
    STARTS(values, 0, 2, 1, 4, 3, 5);
    OK(ww_argsort(MATRIX, WW_ASCENDING, ww_axis(0), TENSOR(indices, 2, 3), NULL));
    STARTS(indices, 1, 0, 0, 0, 1, 1);
    OK(ww_sort_with_indices(FLAT(matrix), WW_ASCENDING, ww_whole(), FLAT(values), FLAT(indices), NULL));
    STARTS(values, 0, 1, 2, 3, 4, 5);
    STARTS(indices, 3, 1, 2, 0, 5, 4);

    int32_t keys[] = {2, 9, 2};
    double paired[] = {0.5, 1.5, 2.5};
    OK(ww_sort_pairs(FLAT(keys), FLAT(paired), WW_DESCENDING, ww_whole(), FLAT(keys), FLAT(paired), NULL));
    STARTS(keys, 9, 2, 2);
    STARTS(paired, 1.5, 0.5, 2.5);

    int64_t places[2];
    OK(ww_searchsorted(FLAT(values), VECTOR(float, 2, 4.5), WW_LEFT, NULL, FLAT(places), NULL));
    STARTS(places, 2, 5);
    OK(ww_searchsorted(FLAT(matrix), VECTOR(float, 2, -1), WW_RIGHT, FLAT(indices), FLAT(places), NULL));
    STARTS(places, 3, 0);

    OK(ww_top_k(MATRIX, 2, WW_DESCENDING, ww_axis(1), TENSOR(values, 2, 2), TENSOR(indices, 2, 2), NULL));
    STARTS(values, 3, 2, 5, 4);
    STARTS(indices, 0, 2, 1, 2);
    const ww_parts segments = ww_segments(VECTOR(int32_t, 0, 1, 6));
    OK(ww_top_k(FLAT(matrix), 2, WW_ASCENDING, segments, TENSOR(values, 2, 2), TENSOR(indices, 2, 2), NULL));
    STARTS(values, 3, 0, 0, 1);
    STARTS(indices, 0, -1, 2, 0);
}

static void compactions(void) {
    size_t count;
    int64_t indices[12] = {[5] = -7};
    OK(ww_nonzero(MATRIX, TENSOR(indices, 2, 6), &count, NULL));
    CHECK(count == 5);
    STARTS(indices, 0, 0, 0, 1, 1, -7, 0, 1, 2, 1, 2);

    float kept[5] = {[4] = -7};
    OK(ww_select(MATRIX, VECTOR(bool, true, false, true), FLAT(kept), &count, NULL));
    CHECK(count == 4);
    STARTS(kept, 3, 2, 0, 4, -7);
    OK(ww_select(MATRIX, VECTOR(bool, false), FLAT(kept), &count, NULL));
    CHECK(count == 0);

    int32_t keys[] = {7, 2, 7, 5, 7}, values[4] = {0};
    OK(ww_unique_counts(FLAT(keys), FLAT(values), FLAT(indices), &count, NULL));
    CHECK(count == 3);
    STARTS(values, 2, 5, 7, 0);
    STARTS(indices, 1, 1, 3);
    OK(ww_unique_inverse(TENSOR(keys, 3), FLAT(values), TENSOR(indices, 3), &count, NULL));
    CHECK(count == 2);
    STARTS(values, 2, 7);
    STARTS(indices, 1, 0, 1);
    OK(ww_unique_values(FLAT(keys), FLAT(keys), &count, NULL));
    CHECK(count == 3);
    STARTS(keys, 2, 5, 7, 5, 7);
}

static void runs(void) {
    size_t count;
    int32_t keys[] = {7, 7, 2, 7, 7, 7}, run_keys[4] = {0};
    int64_t lengths[4];
    OK(ww_run_lengths(FLAT(keys), FLAT(run_keys), FLAT(lengths), &count, NULL));
    CHECK(count == 3);
    STARTS(run_keys, 7, 2, 7, 0);
    STARTS(lengths, 2, 1, 3);
    float sums[4];
    OK(ww_run_sums(TENSOR(keys, 3), TENSOR(matrix, 3), FLAT(run_keys), FLAT(sums), &count, NULL));
    CHECK(count == 2);
    STARTS(sums, 4, 2);
}

static void histograms(void) {
    int64_t counts[4];
    float edges[3];
    OK(ww_histogram(MATRIX, 2, NULL, ww_whole(), TENSOR(counts, 2), FLAT(edges), NULL));
    STARTS(counts, 3, 3);
    STARTS(edges, 0, 2.5, 5);
    OK(ww_histogram(MATRIX, 2, LIST(double, 0, 4), ww_axis(1), TENSOR(counts, 2, 2), FLAT(edges), NULL));
    STARTS(counts, 1, 2, 1, 1);
    STARTS(edges, 0, 2, 4);
    OK(ww_histogram_with_edges(MATRIX, VECTOR(double, 0, 0.5, 9), ww_whole(), TENSOR(counts, 2), NULL));
    STARTS(counts, 1, 5);
}

static void indexing_and_products(void) {
    float out[4];
    OK(ww_take(MATRIX, VECTOR(int32_t, -1, 0), 1, TENSOR(out, 2, 2), NULL));
    STARTS(out, 2, 3, 4, 0);
    OK(ww_take_along_axis(MATRIX, TENSOR(LIST(int64_t, 1, 2), 2, 1), 1, TENSOR(out, 2, 1), NULL));
    STARTS(out, 1, 4);
    OK(ww_add_at(VECTOR(float, 1, 1), VECTOR(int32_t, 1, 1), VECTOR(float, 2, 3), NULL, 0, TENSOR(out, 2), NULL));
    STARTS(out, 1, 6);
    OK(ww_add_at(TENSOR(out, 2), VECTOR(int32_t, 0), VECTOR(float, 2), VECTOR(float, 4), 0, TENSOR(out, 2), NULL));
    STARTS(out, 9, 6);
    OK(ww_matmul(MATRIX, TENSOR(matrix, 3, 2), TENSOR(out, 2, 2), NULL));
    STARTS(out, 21, 11, 30, 16);
}

static void random_numbers(void) {
    static float numbers[4096];
    float moment[1];
    OK(ww_random(WW_UNIFORM, 7, 0, FLAT(numbers), NULL));
    OK(ww_variance(FLAT(numbers), 0, ww_whole(), SCALAR(moment), NULL));
    CHECK(fabs(moment[0] - 1.0 / 12) < 0.01);
    OK(ww_random(WW_NORMAL, 7, 0, FLAT(numbers), NULL));
    OK(ww_variance(FLAT(numbers), 0, ww_whole(), SCALAR(moment), NULL));
    CHECK(fabs(moment[0] - 1) < 0.1);

    int32_t all[6], later[4];
    int64_t state[] = {7, 2};
    OK(ww_random(WW_BITS, 7, 0, FLAT(all), NULL));
    OK(ww_random_from_state(WW_BITS, FLAT(state), FLAT(later), NULL));
    CHECK(all[2] != all[3] && memcmp(all + 2, later, sizeof later) == 0);
    STARTS(state, 7, 6);
}

// The greatest token that 200 draws give, where the tokens' probabilities are 0.4, 0.3, 0.2 and 0.1.
static int64_t worst_token(ww_sampling how) {
    float row[] = {logf(0.4f), logf(0.3f), logf(0.2f), logf(0.1f)};
    int64_t tokens[200], worst[1];
    DLTensor logits = *TENSOR(row, 200, 4);
    logits.strides = LIST(int64_t, 0, 1);
    OK(ww_sample(&logits, &how, FLAT(tokens), NULL));
    OK(ww_reduce(FLAT(tokens), WW_MAX, ww_whole(), SCALAR(worst), NULL));
    return worst[0];
}

// Checks the worst token with one of the settings changed.
#define WORST(how, field, value, expected)                                                                             \
    do {                                                                                                               \
        ww_sampling changed = how;                                                                                     \
        changed.field = value;                                                                                         \
        CHECK(worst_token(changed) == expected);                                                                       \
    } while (0)

static void sampler(void) {
    ww_sampling how = ww_sampling_with_seed(1);
    CHECK(worst_token(how) == 3);
    WORST(how, temperature.all, 0, 0);
    WORST(how, top_k.all, 3, 2);
    WORST(how, top_k.each, VECTOR(int32_t, 2), 1);
    WORST(how, top_p.all, 0.6, 1);
    WORST(how, min_p.all, 0.4, 2);
    WORST(how, mask, VECTOR(bool, true, true, false, false), 1);
    WORST(how, mask, VECTOR(int32_t, 0), -1);

    how.temperature.all = 0;
    how.history = VECTOR(int32_t, 0, 0, -1);
    WORST(how, repetition_penalty.all, 2, 1);
    WORST(how, presence_penalty.all, 0.2, 0);
    WORST(how, frequency_penalty.all, 0.2, 1);
    how.presence_penalty.all = 5;
    WORST(how, prompt_len.all, 2, 0);

    int64_t tokens[2], top_tokens[4];
    float logits[] = {logf(3), 0, logf(3), 0}, log_probs[2], top_log_probs[4];
    how.history_offsets = VECTOR(int32_t, 0, 0, 3);
    how.presence_penalty.all = log(12);
    OK(ww_sample_with_log_probs(TENSOR(logits, 2, 2), &how, 2, FLAT(tokens), FLAT(log_probs), TENSOR(top_tokens, 2, 2),
                                TENSOR(top_log_probs, 2, 2), NULL));
    STARTS(tokens, 0, 1);
    STARTS(log_probs, log(0.75), log(0.8));
    STARTS(top_tokens, 0, 1, 1, 0);
    STARTS(top_log_probs, log(0.75), log(0.25), log(0.8), log(0.2));
}

// A token of 4,096 equally likely ones.
static int64_t draw(uint64_t seed, uint64_t offset) {
    static float logits[4096];
    int64_t token[1];
    ww_sampling how = ww_sampling_with_seed(seed);
    how.offset.all = offset;
    OK(ww_sample(FLAT(logits), &how, SCALAR(token), NULL));
    return token[0];
}

int main(void) {
    reductions();
    parts();
    the_output_chooses_the_type();
    layouts();
    sums_softmax_and_quantiles();
    orders();
    compactions();
    runs();
    histograms();
    indexing_and_products();
    random_numbers();
    sampler();
    CHECK(draw(1, 0) == draw(1, 0) && draw(1, 0) != draw(2, 0) && draw(1, 0) != draw(1, 1));
    OK(ww_synchronize(HOST, NULL));
    OK(ww_release_cached_memory(HOST, NULL));
    CHECK(*ww_last_error() == '\0');
}
