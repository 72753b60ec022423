// Beside gopher.go: has main call C as well.
package main

/*
volatile long total;

__attribute__((noinline)) static void c_leaf(void)
{
	for (long i = 0; i < 100000; i++)
		total += i;
}

__attribute__((noinline)) void c_caller(void)
{
	c_leaf();
	total++;
}
*/
import "C"

func init() {
	extra = func() { C.c_caller() }
}
