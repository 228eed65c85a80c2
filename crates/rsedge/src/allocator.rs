//! mimalloc, which is quicker than the C library's allocator, can be told to give memory back, and learns
//! the page size when it runs.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives the system what has lain unused for a while. By itself, only a thread that allocates does that.
pub(crate) fn reclaim() {
    mimalloc::collect(false);
}
