//! Other engines' policies as gates, and gates as native policies. Nothing here does I/O.

mod cel;
pub mod export;
pub mod import;
