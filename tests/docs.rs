//! Compiles and runs each Rust snippet in `docs/`, as a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../docs/", $path))]
            mod $name {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    checker: "checker.md",
    dynamic: "dynamic.md",
    expressions: "expressions.md",
    add: "lessons/1-add.md",
    coalescing: "lessons/2-coalescing.md",
    wide_loads: "lessons/3-wide-loads.md",
    reduction: "lessons/4-reduction.md",
    banks: "lessons/5-banks.md",
    divergence: "lessons/6-divergence.md",
    storage: "lessons/7-storage.md",
    overlap: "lessons/8-overlap.md",
    memory: "memory.md",
    primitives: "primitives.md",
    sampling: "sampling.md",
    your_own_kernel: "your-own-kernel.md",
}

#[test]
fn every_snippet_is_compiled_and_every_link_leads_to_a_file() -> std::io::Result<()> {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    for entry in docs.read_dir()?.chain(docs.join("lessons").read_dir()?) {
        let page = entry?.path();
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let text = std::fs::read_to_string(&page)?;
        // The page on candle is a doctest of that binding.
        let is_listed = PAGES.iter().chain(&["candle.md"]).any(|listed| docs.join(listed) == page);
        assert!(is_listed || !text.contains("```rust"), "list {page:?} in tests/docs.rs");
        assert!(!text.contains("```rust,ignore"), "{page:?} has a snippet that is ignored");
        for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(page.with_file_name(link).exists(), "{page:?} links to {link}");
        }
    }
    Ok(())
}
