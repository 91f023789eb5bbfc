fn main() {
    // The migrations are embedded, and cargo does not otherwise notice a new one.
    println!("cargo:rerun-if-changed=migrations");
}
