// Tensors from literals, and assertions, for the tests in C.

#ifndef TESTING_H
#define TESTING_H

#include <warpwright.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOST ((DLDevice){kDLCPU, 0})
#define LIST(type, ...) ((type[]){__VA_ARGS__})
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define TYPE_OF(elements)                                                                                              \
    _Generic(*(elements),                                                                                              \
        bool: (DLDataType){kDLBool, 8, 1},                                                                             \
        int32_t: (DLDataType){kDLInt, 32, 1},                                                                          \
        int64_t: (DLDataType){kDLInt, 64, 1},                                                                          \
        float: (DLDataType){kDLFloat, 32, 1},                                                                          \
        double: (DLDataType){kDLFloat, 64, 1})

// A pointer to a tensor on the host, with these elements and this shape. It lasts until the end of the block.
#define TENSOR(elements, ...)                                                                                          \
    (&(DLTensor){elements, HOST, LENGTH(LIST(int64_t, __VA_ARGS__)), TYPE_OF(elements), LIST(int64_t, __VA_ARGS__),    \
                 NULL, 0})
#define FLAT(array) TENSOR(array, LENGTH(array))
#define SCALAR(elements) (&(DLTensor){elements, HOST, 0, TYPE_OF(elements), NULL, NULL, 0})
#define VECTOR(type, ...) FLAT(LIST(type, __VA_ARGS__))

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: failed. The last error is: %s\n", __FILE__, __LINE__, ww_last_error());            \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)
#define OK(call) CHECK((call) == WW_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(ww_last_error(), words))

// Checks that an array starts with these numbers, to within the rounding of a float.
#define STARTS(array, ...)                                                                                             \
    for (size_t i = 0; i < LENGTH(LIST(double, __VA_ARGS__)); ++i)                                                     \
    CHECK(fabs((array)[i] - LIST(double, __VA_ARGS__)[i]) < 1e-5)

#endif
