/* From flags to the attrs that are opened, on mocks of other hardware and kernels. */
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "unit.h"

#include "capture/source/plan.h"
#include "events/open.h"
#include "machines.h"

static char root[] = "/tmp/perfreel-plan-XXXXXX";
static int all_cpus[] = { 0, 1, 2, 3, 4, 5 };
static struct record_options options;
static struct event_target target;
static struct event_plan plan;
static struct reel_error err;

/* Returns the errno with which the made-up kernel refuses an attr, or 0. */
static int (*mock_kernel)(const struct perf_event_attr *attr);

/* Overrides libc's syscall(), which is used here only for perf_event_open. */
long syscall(long sysno, ...)
{
	va_list arguments;

	require(sysno == SYS_perf_event_open);
	va_start(arguments, sysno);
	errno = mock_kernel(va_arg(arguments, const struct perf_event_attr *));
	va_end(arguments);
	return errno ? -1 : eventfd(0, 0);
}

static char messages[1024];

static void keep_message(UNUSED void *context, enum notice_level level, const char *text)
{
	size_t used = strlen(messages);

	if (level != NOTICE_DETAIL)
		snprintf(messages + used, sizeof messages - used, "%s\n", text);
}

static int set_up(UNUSED void **state)
{
	return !make_machines(root) || chdir(root);
}

static int tear_down(UNUSED void **state)
{
	plan_free(&plan);
	event_specs_free(&options.events);
	return !remove_machines(root);
}

static struct planned_event *make(const char *sysfs, const char *events,
				  struct sampling_options sampling)
{
	const int_list cpus = { all_cpus, ARRAY_SIZE(all_cpus) };

	plan_free(&plan);
	event_specs_free(&options.events);
	options = (struct record_options){ .sources = { sysfs, "tracing" }, .sampling = sampling };
	options.notices.receive = keep_message;
	*messages = 0;
	target = (struct event_target){ &options.target, TARGET_COMMAND, .online = cpus,
					.followed = cpus, .cpus = cpus };
	require_ok(!events || event_specs_add(&options.events, events, &options.sources, &err),
		   err);
	require_ok(plan_make(&plan, &options, &target, &err), err);
	return plan.events.items;
}

static bool opens(size_t event, int (*kernel)(const struct perf_event_attr *))
{
	SCOPED_CLOSE int fd = -1;

	mock_kernel = kernel;
	return open_event(&plan, event, (struct event_location){ 1, 0, -1 }, &options.notices, &fd,
			  &err);
}

TEST(the_default_is_cycles_on_each_kind_of_core)
{
	const struct planned_event *e = make("hybrid", NULL, (struct sampling_options){ 0 });

	assert_int_equal(plan.listed, 2);
	assert_int_equal(e[0].attr.config + e[1].attr.config, (uint64_t)(4 + 10) << 32);
	for (int cpu = 0; cpu < 6; cpu++)
		assert_true(planned_event_runs_on(&e[0], cpu) != planned_event_runs_on(&e[1], cpu));
	assert_true(e[0].attr.freq && e[0].attr.sample_type & PERF_SAMPLE_IDENTIFIER);
	assert_true(planned_event_runs_on(&e[plan.sideband], 5));
}

TEST(branch_flags_ask_for_branch_stacks)
{
	const uint64_t calls = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_USER;
	const struct planned_event *e = make("plain", "cycles,cpu/event=0xc4,branch_type=no/",
					     (struct sampling_options){ .branch_type = calls });

	assert_int_equal(e[0].attr.branch_sample_type, calls);
	assert_true(e[0].attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	assert_false(e[1].attr.sample_type & PERF_SAMPLE_BRANCH_STACK);

	e = make("plain", "cycles", (struct sampling_options){ .call_graph.mode = CALL_GRAPH_LBR });
	assert_true(e->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
	assert_true(e->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	assert_true(e->attr.sample_type & PERF_SAMPLE_CALLCHAIN);
}

TEST(an_uncore_event_covers_its_own_cpus_and_follows_no_task)
{
	const struct planned_event *e =
		make("plain", "uncore_imc_0/reads/", (struct sampling_options){ 0 });

	assert_true(e->is_cpu_wide && !e->attr.inherit && !e->attr.enable_on_exec);
	assert_true(planned_event_runs_on(e, 4) && !planned_event_runs_on(e, 1));
}

static int precise_to_one(const struct perf_event_attr *attr)
{
	return attr->precise_ip > 1 ? EOPNOTSUPP : 0;
}

TEST(the_most_precise_level_that_opens_is_taken)
{
	const struct planned_event *e =
		make("plain", "cycles:P,instructions:ppp", (struct sampling_options){ 0 });

	assert_true(opens(0, precise_to_one));
	assert_true(e->attr.type == PERF_TYPE_HARDWARE && e->attr.precise_ip == 1);
	assert_false(e->attr.exclude_guest);
	assert_false(opens(1, precise_to_one));
	assert_non_null(strstr(err.advice, "fewer p modifiers"));
}

static int no_counters(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
}

TEST(only_cycles_falls_back_to_the_clock)
{
	const struct planned_event *e =
		make("plain", "cycles:u,instructions", (struct sampling_options){ 0 });

	assert_true(opens(0, no_counters));
	assert_string_equal(e->spec.name, "cpu-clock:u");
	assert_false(opens(1, no_counters));
	assert_non_null(strstr(err.advice, "perfreel list"));
}

static int linux_5_4(const struct perf_event_attr *attr)
{
	return attr->read_format & PERF_FORMAT_LOST || attr->build_id ? EINVAL : 0;
}

TEST(an_old_kernel_loses_only_the_features_that_it_lacks)
{
	const struct planned_event *e = make("plain", "cycles:P", (struct sampling_options){ 0 });

	assert_true(opens(plan.sideband, linux_5_4) && opens(0, linux_5_4));
	assert_true(e[plan.sideband].attr.ksymbol && !e[plan.sideband].attr.build_id);
	assert_int_equal(e->attr.read_format, PERF_FORMAT_ID);
	assert_int_equal(e->attr.precise_ip, 3);
}

static int host_only(const struct perf_event_attr *attr)
{
	return attr->exclude_guest ? 0 : EOPNOTSUPP;
}

TEST(a_pmu_that_cannot_count_guests_is_told_not_to)
{
	const struct planned_event *e = make("arm", "cycles", (struct sampling_options){ 0 });

	assert_true(opens(0, host_only));
	assert_int_equal(e->attr.type, PERF_TYPE_HARDWARE);
	assert_non_null(strstr(messages, "cycles leaves out virtual machines"));
}

static int arm_before_6_6(const struct perf_event_attr *attr)
{
	return attr->config >> 32 ? ENOENT : 0;
}

TEST(big_little_without_extended_types_keeps_its_hardware_events)
{
	const struct planned_event *e =
		make("big-little", "cycles,L1-dcache-loads", (struct sampling_options){ 0 });

	for (size_t i = 0; i < plan.listed; i++) {
		assert_true(opens(i, arm_before_6_6));
		assert_int_equal(e[i].attr.type, i < 2 ? PERF_TYPE_HARDWARE : PERF_TYPE_HW_CACHE);
		assert_true(planned_event_runs_on(&e[i], 5) == i % 2);
	}
	assert_string_equal(messages, "");
}

TEST(a_machine_whose_counters_cannot_sample_says_so_even_by_default)
{
	make("big-little", NULL, (struct sampling_options){ 0 });
	assert_true(opens(0, no_counters));
	assert_non_null(strstr(messages, "cannot sample armv8_cortex_a53/cycles/P"));
}

TEST(arm_spe_follows_tasks_on_the_cpus_that_have_it)
{
	const struct planned_event *e =
		make("big-little", "arm_spe//", (struct sampling_options){ 0 });

	assert_true(!e->is_cpu_wide && e->attr.inherit);
	assert_true(planned_event_runs_on(e, 4) && !planned_event_runs_on(e, 3));
}

static int accept_all(UNUSED const struct perf_event_attr *attr)
{
	return 0;
}

TEST(an_event_that_copies_stacks_is_precise_only_on_demand)
{
	static const struct {
		const char *event, *message;
		enum call_graph_mode mode;
		unsigned precise_ip;
	} cases[] = {
		{ NULL, NULL, CALL_GRAPH_FP, 3 },
		{ NULL, NULL, CALL_GRAPH_DWARF, 0 },
		{ NULL, NULL, CALL_GRAPH_LIVE, 0 },
		{ "cycles/call-graph=dwarf/P", "sampled with skid", CALL_GRAPH_UNSET, 0 },
		{ "cycles:pp", "may get wrong callers", CALL_GRAPH_LIVE, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		mock_kernel = accept_all;
		const struct planned_event *e =
			make("plain", cases[i].event,
			     (struct sampling_options){ .call_graph.mode = cases[i].mode });

		assert_true(opens(0, accept_all));
		assert_int_equal(e->attr.precise_ip, cases[i].precise_ip);
		assert_true(cases[i].message ? !!strstr(messages, cases[i].message) : !*messages);
	}
}

static int no_room_for_branches(const struct perf_event_attr *attr)
{
	bool is_member = !attr->disabled;

	return is_member && attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ? EINVAL : 0;
}

TEST(an_event_that_leaves_a_weak_group_samples_at_its_own_rate)
{
	const struct planned_event *e =
		make("plain", "{cycles,instructions,branches/period=7/,cs}:SW",
		     (struct sampling_options){ 0 });

	for (size_t i = 0; i < plan.listed; i++) {
		assert_true(opens(i, no_room_for_branches));
		assert_int_equal(e[i].spec.leader, i < 2 ? 0 : i);
		assert_true(e[i].attr.inherit && e[i].attr.read_format & PERF_FORMAT_LOST);
	}
	assert_true(!e[1].attr.sample_period && e[2].attr.sample_period == 7 && e[3].attr.freq);
	assert_non_null(strstr(messages, "cs is sampled by itself"));
}

TEST(only_a_frequency_on_a_steady_event_bounds_the_sample_rate)
{
	static const char *const unbounded[] = { "page-faults/freq=99/", "cpu-clock/period=1000/",
						 "cpu-clock/freq=99/,cs" };

	make("plain", "cycles/freq=99/,cpu-clock/freq=10/", (struct sampling_options){ 0 });
	assert_int_equal(plan_sample_rate(&plan), 109);
	for (size_t i = 0; i < ARRAY_SIZE(unbounded); i++) {
		make("plain", unbounded[i], (struct sampling_options){ 0 });
		assert_true(plan_sample_rate(&plan) >= UINT32_MAX);
	}
	make("plain", "cpu-clock/freq=99/", (struct sampling_options){ .switch_events = true });
	assert_true(plan_sample_rate(&plan) >= UINT32_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_is_cycles_on_each_kind_of_core),
		cmocka_unit_test(branch_flags_ask_for_branch_stacks),
		cmocka_unit_test(an_uncore_event_covers_its_own_cpus_and_follows_no_task),
		cmocka_unit_test(the_most_precise_level_that_opens_is_taken),
		cmocka_unit_test(only_cycles_falls_back_to_the_clock),
		cmocka_unit_test(an_old_kernel_loses_only_the_features_that_it_lacks),
		cmocka_unit_test(a_pmu_that_cannot_count_guests_is_told_not_to),
		cmocka_unit_test(big_little_without_extended_types_keeps_its_hardware_events),
		cmocka_unit_test(a_machine_whose_counters_cannot_sample_says_so_even_by_default),
		cmocka_unit_test(arm_spe_follows_tasks_on_the_cpus_that_have_it),
		cmocka_unit_test(an_event_that_copies_stacks_is_precise_only_on_demand),
		cmocka_unit_test(an_event_that_leaves_a_weak_group_samples_at_its_own_rate),
		cmocka_unit_test(only_a_frequency_on_a_steady_event_bounds_the_sample_rate),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
