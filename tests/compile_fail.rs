//! Programs that must not compile. `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn misuse_is_refused() {
    trybuild::TestCases::new().compile_fail("compile-fail/*.rs");
}
