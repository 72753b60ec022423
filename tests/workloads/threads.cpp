// Right result: every stack of a worker holds work::Worker::run and is complete. Among the leaves
// are work::Squares::step, libstdc++ and libc, and the unwinder that C++ exceptions use.
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace work
{
struct Task {
	virtual ~Task() = default;
	virtual unsigned long step(unsigned long seed) = 0;
};

struct Squares : Task {
	__attribute__((noinline)) unsigned long step(unsigned long seed) override
	{
		for (int i = 0; i < 20000; i++)
			seed = seed * seed + i;
		return seed;
	}
};

struct Throws : Task {
	__attribute__((noinline)) unsigned long step(unsigned long seed) override
	{
		try {
			return std::stoul("x" + std::to_string(seed));
		} catch (const std::invalid_argument &) {
			return seed + 1;
		}
	}
};

struct Worker {
	std::mutex lock;
	volatile unsigned long total = 0;

	__attribute__((noinline)) void run(Task *task)
	{
		for (int round = 0; round < 4000; round++) {
			unsigned long result = task->step(round);
			std::lock_guard<std::mutex> held(lock);

			total = total + result;
		}
	}
};
} // namespace work

int main()
{
	work::Worker worker;
	work::Squares squares;
	work::Throws throws;
	std::vector<std::thread> threads;

	for (work::Task *task : std::initializer_list<work::Task *>{ &squares, &throws, &squares })
		threads.emplace_back([&worker, task] { worker.run(task); });
	for (std::thread &thread : threads)
		thread.join();
}
