//! What only a whole process can show: aborts, exit codes, reports, features and memory.
//!
//! The programs are in `fixture`.

mod checks;
mod defaults;
mod figures;
#[cfg(target_os = "linux")]
mod memory;
mod programs;
mod system;
mod uninstalled;
mod violations;
