// The protocol of any_allocator.c, with a global allocator that never calls malloc().
use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

struct Bump;

static mut ROOM: [u8; 8 << 20] = [0; 8 << 20];
static USED: AtomicUsize = AtomicUsize::new(0);

unsafe impl GlobalAlloc for Bump {
    #[cfg_attr(not(inlined), inline(never))]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = USED.fetch_add(layout.size() + layout.align(), Ordering::Relaxed);
        let block = (std::ptr::addr_of_mut!(ROOM) as *mut u8).add(start);
        block.add(block.align_offset(layout.align()))
    }

    #[cfg_attr(not(inlined), inline(never))]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        black_box(block);
    }
}

#[global_allocator]
static ALLOCATOR: Bump = Bump;

#[inline(never)]
fn keep() {
    for _ in 0..1000 {
        std::mem::forget(black_box(Vec::<u8>::with_capacity(100)));
    }
}

#[inline(never)]
fn grow() {
    for _ in 0..10 {
        let mut bytes = black_box(vec![0u8; 50]);
        bytes.reserve_exact(4950);
        std::mem::forget(black_box(bytes));
    }
}

#[inline(never)]
fn churn() {
    for _ in 0..10000 {
        drop(black_box(Box::new([1u8; 64])));
    }
}

fn say_and_wait(line: &str) {
    println!("{line}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn main() {
    say_and_wait("ready");
    keep();
    grow();
    churn();
    say_and_wait("done");
}
