//! Spins under a module's function and a trait's method.

mod engine {
    pub trait Run {
        fn run(&self) -> u64;
    }

    pub struct Motor;

    impl Run for Motor {
        #[inline(never)]
        fn run(&self) -> u64 {
            turn() + 1
        }
    }

    #[inline(never)]
    fn turn() -> u64 {
        let step = 3;
        let mut sum = 0u64;
        for _ in 0..100_000_000 {
            sum = sum.wrapping_mul(unsafe { std::ptr::read_volatile(&step) }) ^ 1;
        }
        sum
    }
}

fn main() {
    println!("{}", engine::Run::run(&engine::Motor));
}
