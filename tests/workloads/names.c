/* Right result: seven distinct threads, names intact or visibly escaped, one folded line each,
 * no markup injected in HTML. */
#include <pthread.h>
#include <sys/prctl.h>
const char *N[] = {
	"a 12 3", "a_12_3", "x;y", "new\nline", "<script>", "</script><b>", "q\"\\\xff"
};
void *run(void *n)
{
	prctl(PR_SET_NAME, n);
	for (volatile long i = 0; i < 40000000; i++)
		;
	return 0;
}
int main(void)
{
	pthread_t t[7];
	for (int i = 0; i < 7; i++)
		pthread_create(t + i, 0, run, (void *)N[i]);
	for (int i = 0; i < 7; i++)
		pthread_join(t[i], 0);
}
