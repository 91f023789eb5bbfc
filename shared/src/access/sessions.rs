//! Sessions of the console.
