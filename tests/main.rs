//! End-to-end tests on real servers, built as one binary.
