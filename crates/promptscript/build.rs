//! Links the binary at a fixed address where that is safe to ask for.
//!
//! A relocatable one has some 140,000 pointers to patch at every start, which is a third of the time
//! and a fifth of the memory of a short run.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    // Windows gives the main thread 1 MiB, and the limits on nesting assume the 8 of other systems.
    if target.ends_with("-windows-msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
