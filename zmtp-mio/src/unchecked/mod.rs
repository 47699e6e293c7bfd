//! All the `unsafe` code of the project.

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) mod send_queue;
pub(crate) mod stage;
