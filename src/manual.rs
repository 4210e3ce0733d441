//! Runs the code in the manual as doctests.

#[cfg(all(feature = "rayon", feature = "tower"))]
#[doc = include_str!("../docs/async-and-threads.md")]
struct AsyncAndThreads;

#[doc = include_str!("../docs/allocators.md")]
struct Allocators;

#[cfg(feature = "std")]
#[doc = include_str!("../docs/checks.md")]
struct Checks;

#[cfg(feature = "std")]
#[doc = include_str!("../docs/scopes.md")]
struct Scopes;

#[cfg(feature = "std")]
#[doc = include_str!("../README.md")]
struct Readme;
#[cfg(feature = "profiles")]
#[doc = include_str!("../docs/leaks-and-profiles.md")]
struct LeaksAndProfiles;

#[cfg(feature = "gc")]
#[doc = include_str!("../docs/collector.md")]
struct Collector;
