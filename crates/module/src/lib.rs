//! What an optional module gives to the rest of the product.

pub mod install;
