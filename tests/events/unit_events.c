/* Event syntax down to the attr, and the host's features, against made-up machines. */
#include <linux/hw_breakpoint.h>

#include "unit.h"

#include "capture/host_features.h"
#include "machines.h"
#include "tracepoint/tracefs.h"

static char root[] = "/tmp/perfreel-events-XXXXXX";
static struct event_sources machine;
static struct event_specs specs;
static struct reel_error err;

static int set_up(UNUSED void **state)
{
	return !make_machines(root) || chdir(root);
}

static int tear_down(UNUSED void **state)
{
	event_specs_free(&specs);
	return !remove_machines(root);
}

static const struct event_spec *parse(const char *sysfs, const char *text, size_t count)
{
	machine = (struct event_sources){ sysfs, "tracing" };
	event_specs_free(&specs);
	require_ok(event_specs_add(&specs, text, &machine, &err), err);
	require(specs.list.count == count);
	return specs.list.items;
}

static void assert_event(const struct event_spec *spec, const char *name, uint32_t type,
			 uint64_t config)
{
	assert_string_equal(spec->name, name);
	assert_int_equal(spec->attr.type, type);
	assert_int_equal(spec->attr.config, config);
}

TEST(generic_names_give_their_type_and_config)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cycles", 0, 0 },
		{ "branches", 0, 4 },
		{ "branch-misses", 0, 5 },
		{ "ref-cycles", 0, 9 },
		{ "cs", 1, 3 },
		{ "major-faults", 1, 6 },
		{ "L1-dcache-load-misses", 3, 0x10000 },
		{ "l1i-prefetches", 3, 0x201 },
		{ "LLC-stores", 3, 0x102 },
		{ "dTLB-miss-write", 3, 0x10103 },
		{ "branch-loads", 3, 5 },
		{ "r1a8", 4, 0x1a8 },
		{ "r0x1a8", 4, 0x1a8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_event(parse("plain", cases[i].name, 1), cases[i].name, cases[i].type,
			     cases[i].config);
		assert_event(parse("arm", cases[i].name, 1), cases[i].name, cases[i].type,
			     cases[i].config);
	}
}

TEST(modifiers_exclude_what_they_do_not_name)
{
	const struct event_spec *e = parse("plain", "cycles, cs:ukH,cycles:kppIDe,r8:GPSW", 4);

	assert_true(!e[0].privilege_given && !e[0].attr.exclude_kernel && !e[0].attr.exclude_guest);
	assert_true(e[1].privilege_given && !e[1].attr.exclude_user && !e[1].attr.exclude_kernel);
	assert_true(e[1].attr.exclude_hv && e[1].attr.exclude_guest && !e[1].attr.exclude_host);
	assert_true(e[2].attr.exclude_user && e[2].attr.precise_ip == 2 && e[2].attr.exclude_idle);
	assert_true(e[2].attr.pinned && e[2].attr.exclusive);
	assert_true(e[3].attr.exclude_host && e[3].precise_max && e[3].sample_read);
	assert_true(e[3].weak_group);
	assert_string_equal(e[1].name, "cs:ukH");
}

TEST(a_groups_modifiers_add_to_its_members)
{
	const struct event_spec *e = parse("plain", "cs,pair{cycles:kp,instructions}:upD,{cs}", 4);

	assert_true(e[0].leader == 0 && e[1].leader == 1 && e[2].leader == 1 && e[3].leader == 3);
	assert_true(!e[0].group && !e[2].group);
	assert_string_equal(e[1].group, "pair");
	assert_string_equal(e[3].group, "{anon_group}");
	assert_true(!e[1].attr.exclude_kernel && !e[1].attr.exclude_user);
	assert_true(e[2].attr.exclude_kernel && !e[2].attr.exclude_user);
	assert_true(e[1].attr.precise_ip == 2 && e[2].attr.precise_ip == 1);
	assert_true(e[1].attr.pinned && !e[2].attr.pinned);
}

TEST(terms_override_the_flags_for_one_event)
{
	const struct event_spec *e =
		parse("plain",
		      "cpu-clock/period=1000,name='a/b,c',stack-size=4090,call-graph=dwarf,time=0,"
		      "no-inherit,overwrite/u,sched:sched_switch/freq=9,max-stack=8,name=x/:k,"
		      "cycles/branch_type=any_call,cpu=2-3/",
		      3);

	assert_event(&e[0], "a/b,c", PERF_TYPE_SOFTWARE, 0);
	assert_true(e[0].attr.sample_period == 1000 && !e[0].attr.freq && e[0].attr.exclude_kernel);
	assert_true(e[0].call_graph.mode == CALL_GRAPH_DWARF && e[0].call_graph.stack_size == 4096);
	assert_true(e[0].time == CHOICE_NO && e[0].inherit == CHOICE_NO);
	assert_int_equal(e[0].overwrite, CHOICE_YES);
	assert_event(&e[1], "x", PERF_TYPE_TRACEPOINT, 300);
	assert_string_equal(e[1].tracepoint, "sched:sched_switch");
	assert_true(e[1].attr.sample_freq == 9 && e[1].attr.freq && e[1].attr.exclude_user);
	assert_int_equal(e[1].call_graph.max_depth, 8);
	assert_int_equal(e[2].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY_CALL);
	assert_true(e[2].cpus.count == 2 && e[2].cpus.items[0] == 2);
}

TEST(a_pmus_formats_place_each_value)
{
	const struct event_spec *e = parse(
		"plain",
		"cpu/event=0x1c0,umask=2,edge/,cpu/ldlat=30,mem-loads/P,MEM-LOADS:u,cpu/r1a8/,"
		"cpu/open,umask=7/,cpu/cycles/,cpu/config=9,config2=5/,cpu/event=mem-loads/",
		8);

	assert_event(&e[0], "cpu/event=0x1c0,umask=2,edge/", 4, 0x1000402c0);
	assert_true(e[1].attr.config == 0x1cd && e[1].attr.config1 == 30 && e[1].precise_max);
	assert_event(&e[2], "MEM-LOADS:u", 4, 0x1cd);
	assert_true(e[2].attr.config1 == 3 && e[2].attr.exclude_kernel);
	assert_event(&e[3], "cpu/r1a8/", 4, 0x1a8);
	assert_int_equal(e[4].attr.config, 0x702);
	assert_event(&e[5], "cpu/cycles/", PERF_TYPE_HARDWARE, 0);
	assert_true(e[6].attr.config == 9 && e[6].attr.config2 == 5);
	assert_int_equal(e[7].attr.config, 0x1cd);
}

TEST(a_family_of_pmus_gives_an_event_on_each)
{
	static const char *const spellings[] = { "reads", "imc/reads/", "uncore_imc*/reads/" };

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		const struct event_spec *e = parse("plain", spellings[i], 2);

		assert_event(&e[0], "uncore_imc_0/reads/", 20, 4);
		assert_event(&e[1], "uncore_imc_1/reads/", 21, 4);
		assert_true(e[1].is_uncore && e[1].cpus.count == 2 && e[1].cpus.items[1] == 4);
	}
}

TEST(a_hybrid_cpu_gets_an_event_for_each_kind_of_core)
{
	const struct event_spec *e =
		parse("hybrid", "instructions:u,r3c,cs,cpu_atom/LLC-loads/", 6);

	assert_event(&e[0], "cpu_core/instructions/u", 0, UINT64_C(4) << 32 | 1);
	assert_event(&e[1], "cpu_atom/instructions/u", 0, UINT64_C(10) << 32 | 1);
	assert_true(e[0].cpus.count == 4 && e[1].cpus.count == 2 && !e[1].is_uncore);
	assert_event(&e[2], "cpu_core/r3c/", 4, 0x3c);
	assert_event(&e[3], "cpu_atom/r3c/", 10, 0x3c);
	assert_int_equal(e[4].cpus.count, 0);
	assert_event(&e[5], "cpu_atom/LLC-loads/", 3, UINT64_C(10) << 32 | 2);
	assert_event(parse("hybrid", "slots", 1), "slots", 4, 0x40);
}

TEST(a_group_never_spans_two_kinds_of_core)
{
	const struct event_spec *e = parse("hybrid", "{cycles,cs,instructions}:S", 5);

	assert_string_equal(e[2].name, "cpu_core/instructions/");
	assert_string_equal(e[3].name, "cpu_atom/cycles/");
	assert_true(e[1].leader == 0 && e[2].leader == 0 && e[3].leader == 3 && e[4].leader == 3);
	assert_true(e[1].cpus.count == 4 && e[3].group && e[4].sample_read);
}

TEST(breakpoints_take_an_address_a_length_and_an_access)
{
	const struct event_spec *e =
		parse("plain", "mem:0x1000,mem:4096/8:w:u,mem:0x10:x,mem:8:k,mem:8/2/period=5/", 5);

	assert_event(&e[0], "mem:0x1000", PERF_TYPE_BREAKPOINT, 0);
	assert_true(e[0].attr.bp_type == HW_BREAKPOINT_RW && e[0].attr.bp_len == 4);
	assert_true(e[1].attr.bp_addr == 4096 && e[1].attr.bp_len == 8 && e[1].attr.exclude_kernel);
	assert_true(e[1].attr.bp_type == HW_BREAKPOINT_W && e[1].attr.sample_period == 1);
	assert_int_equal(e[2].attr.bp_type, HW_BREAKPOINT_X);
	assert_true(e[3].attr.exclude_user && e[3].attr.bp_type == HW_BREAKPOINT_RW);
	assert_true(e[4].attr.bp_len == 2 && e[4].attr.sample_period == 5);
}

TEST(tracepoints_match_globs_and_take_filters)
{
	/* One reads like a raw event, and the other's name like modifiers. */
	assert_event(parse("plain", "rbd:request", 1), "rbd:request", PERF_TYPE_TRACEPOINT, 302);
	assert_event(parse("plain", "probe:keep", 1), "probe:keep", PERF_TYPE_TRACEPOINT, 303);
	parse("plain", "ftrace:print", 1);
	require_ok(event_specs_add(&specs, "s*:sched_*:k,cs", &machine, &err), err);
	require(event_specs_filter(&specs, "a == 1", &err) &&
		event_specs_filter(&specs, "b", &err));

	const struct event_spec *e = specs.list.items;
	assert_event(&e[2], "sched:sched_wakeup", PERF_TYPE_TRACEPOINT, 301);
	assert_string_equal(e[1].filter, "(a == 1) && (b)");
	assert_true(!e[0].filter && e[2].filter && !e[3].filter && e[2].attr.exclude_user);
	parse("plain", "cycles", 1);
	assert_false(event_specs_filter(&specs, "a", &err));
	parse("plain", "intel_pt//u", 1);
	assert_true(event_specs_filter(&specs, "filter 0x1000/16", &err));
}

TEST(a_wrong_event_gets_the_cause_and_the_remedy)
{
	static const char *const cases[][3] = {
		{ "cycels", "unknown event 'cycels'", "'cycles'" },
		{ "cs,cycels:u", "unknown event 'cycels'", "'cycles'" },
		{ "sched:sched_swich", "unknown event", "'sched:sched_switch'" },
		{ "sched_switch", "unknown event", "'sched:sched_switch'" },
		{ "mem-lodas", "unknown event", "'mem-loads'" },
		{ "nothing:*", "no event matches", "perfreel list" },
		{ "iTLB-stores", "unknown event", "" },
		{ "reads.unit", "unknown event", "" },
		{ "cycles:z", "'z' is not a modifier", "u, k" },
		{ "cycles:pppp", "ppp", "P" },
		{ "cpi/event=1/", "unknown PMU", "'cpu'" },
		{ "cpu/umsak=1/", "no term or event 'umsak'", "'umask'" },
		{ "cpu/umask=256/", "0 to 255", "" },
		{ "cpu/open/", "needs a value for 'umask'", "umask=" },
		{ "cpu/far=1/", "config3", "" },
		{ "cs/perod=1/", "unknown term", "'period'" },
		{ "cs/period/", "needs a value", "" },
		{ "cs/nr=1/", "does not support", "" },
		{ "cs/call-graph=dwarves/", "call graph", "dwarf" },
		{ "cs/stack-size=70000/", "stack size", "65528" },
		{ "cpu/event=1", "a closing '/'", "" },
		{ "{cs,cycles", "'}'", "" },
		{ "{cs,{cycles}}", "expected an event", "" },
		{ "cs,", "expected an event at the end", "" },
		{ "", "expected an event", "" },
		{ "cs cycles", "expected ','", "" },
		{ "mem:nowhere", "whole number", "mem:ADDRESS" },
		{ "mem:8:wx", "cannot be combined", "" },
	};

	parse("plain", "cs", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		require(!event_specs_add(&specs, cases[i][0], &machine, &err));
		require_ok(err.status == REEL_INVALID && strstr(err.message, cases[i][1]) &&
				   strstr(err.advice, cases[i][2]),
			   err);
		assert_int_equal(specs.list.count, 1);
	}
}

TEST(branch_filters_default_to_any_branch)
{
	uint64_t type;

	require(parse_branch_filter("u", &type, &err));
	assert_int_equal(type, PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	require(parse_branch_filter("cond,k,save_type", &type, &err));
	assert_int_equal(type, PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_KERNEL |
				       PERF_SAMPLE_BRANCH_TYPE_SAVE);
	assert_false(parse_branch_filter("any,", &type, &err));
}

TEST(tracing_data_is_the_same_by_name_and_by_id)
{
	const struct tracefs_event ids[] = { { 301 }, { 5 }, { 300 } }, absent = { 7 };
	SCOPED_BUFFER by_name = { 0 };
	SCOPED_BUFFER by_id = { 0 };

	parse("plain", "sched:*,cs,ftrace:print,sched:sched_switch/name=again/", 5);
	require_ok(put_specs_tracing_data(&by_name, &specs, &machine, &err), err);
	require_ok(put_tracing_data(&by_id, ids, ARRAY_SIZE(ids), "tracing", &err), err);
	require(by_id.size == by_name.size);
	assert_memory_equal(by_id.data, by_name.data, by_id.size);
	assert_non_null(
		memmem(by_id.data, by_id.size, "sched\0\2\0\0\0\7\0\0\0\0\0\0\0switch", 24));
	assert_false(put_tracing_data(&by_id, &absent, 1, "tracing", &err));
}

static void assert_next_text(struct cursor *c, const char *expected)
{
	struct cursor text = take_part(c, take_u32(c));

	assert_string_equal(take_string(&text), expected);
}

TEST(only_a_hybrid_machine_has_a_hybrid_topology)
{
	const struct event_sources plain = { "plain" }, hybrid = { "hybrid" }, arm = { "arm" };
	SCOPED_BUFFER b = { 0 };

	assert_false(put_host_feature(&b, FEATURE_HYBRID_TOPOLOGY, &plain));
	assert_false(put_host_feature(&b, FEATURE_HYBRID_TOPOLOGY, &arm));
	assert_false(put_host_feature(&b, FEATURE_PMU_CAPS, &plain));
	assert_false(put_host_feature(&b, FEATURE_CPU_PMU_CAPS, &hybrid));
	assert_true(put_host_feature(&b, FEATURE_HYBRID_TOPOLOGY, &hybrid));
	assert_true(put_host_feature(&b, FEATURE_PMU_CAPS, &hybrid));
	assert_true(put_host_feature(&b, FEATURE_CPU_PMU_CAPS, &plain));

	struct cursor c = cursor_over(b.data, b.size, false);
	assert_int_equal(take_u32(&c), 2);
	assert_next_text(&c, "cpu_core");
	assert_next_text(&c, "0-3");
	assert_next_text(&c, "cpu_atom");
	assert_next_text(&c, "4-5");
	assert_int_equal(take_u32(&c), 1);
	assert_int_equal(take_u32(&c), 1);
	assert_next_text(&c, "pmu_name");
	assert_next_text(&c, "alderlake_hybrid");
	assert_next_text(&c, "cpu_core");
	assert_int_equal(take_u32(&c), 1);
	assert_next_text(&c, "branches");
	assert_next_text(&c, "32");
	assert_true(!c.failed && !cursor_left(&c));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_names_give_their_type_and_config),
		cmocka_unit_test(modifiers_exclude_what_they_do_not_name),
		cmocka_unit_test(a_groups_modifiers_add_to_its_members),
		cmocka_unit_test(terms_override_the_flags_for_one_event),
		cmocka_unit_test(a_pmus_formats_place_each_value),
		cmocka_unit_test(a_family_of_pmus_gives_an_event_on_each),
		cmocka_unit_test(a_hybrid_cpu_gets_an_event_for_each_kind_of_core),
		cmocka_unit_test(a_group_never_spans_two_kinds_of_core),
		cmocka_unit_test(breakpoints_take_an_address_a_length_and_an_access),
		cmocka_unit_test(tracepoints_match_globs_and_take_filters),
		cmocka_unit_test(a_wrong_event_gets_the_cause_and_the_remedy),
		cmocka_unit_test(branch_filters_default_to_any_branch),
		cmocka_unit_test(tracing_data_is_the_same_by_name_and_by_id),
		cmocka_unit_test(only_a_hybrid_machine_has_a_hybrid_topology),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
