// Right result: the stacks in `hot` are whole, and end in Boost.Context's own root.
#include <boost/context/fiber.hpp>

volatile long sink;

__attribute__((noinline)) void hot()
{
	for (long i = 0; i < 40000000; i++)
		sink = sink + i;
}

int main()
{
	boost::context::fiber fiber{ [](boost::context::fiber &&home) {
		hot();
		return std::move(home);
	} };

	std::move(fiber).resume();
}
