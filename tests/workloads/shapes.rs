// Right result: stacks read shapes::main;shapes::total;<shapes::Spiral as shapes::Shape>::area,
// with no hashes, and with shapes::turn inlined into the last.
trait Shape {
    fn area(&self, rounds: u64) -> u64;
}

struct Spiral(u64);

#[inline(always)]
fn turn(x: u64) -> u64 {
    x.wrapping_mul(6364136223846793005) ^ (x >> 17)
}

impl Shape for Spiral {
    #[inline(never)]
    fn area(&self, rounds: u64) -> u64 {
        (0..rounds).fold(self.0, |x, _| turn(x))
    }
}

#[inline(never)]
fn total(shape: &dyn Shape) -> u64 {
    shape.area(100_000_000) + 1
}

fn main() {
    println!("{}", total(&Spiral(std::env::args().count() as u64)));
}
