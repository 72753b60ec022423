#include "events/vendor.h"

#include <ctype.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/lazy_library.h"

#define PFM_FUNCTIONS(X)           \
	X(pfm_initialize)          \
	X(pfm_get_pmu_info)        \
	X(pfm_get_event_next)      \
	X(pfm_get_event_info)      \
	X(pfm_get_event_attr_info) \
	X(pfm_get_os_event_encoding)

PFM_FUNCTIONS(LAZY_WEAK)

struct libpfm {
	PFM_FUNCTIONS(LAZY_MEMBER)
};

/* perf names AMD's events by their register mnemonics, and libpfm4 by the manual's titles. */
static const struct {
	const char *perf, *libpfm;
} amd_aliases[] = {
	{ "ex_ret_brn", "retired_branch_instructions" },
	{ "ex_ret_brn_far", "retired_far_control_transfers" },
	{ "ex_ret_brn_misp", "retired_branch_instructions_mispredicted" },
	{ "ex_ret_brn_tkn", "retired_taken_branch_instructions" },
	{ "ex_ret_brn_tkn_misp", "retired_taken_branch_instructions_mispredicted" },
	{ "ex_ret_cond", "retired_conditional_branch_instructions" },
	{ "ex_ret_instr", "retired_instructions" },
	{ "ex_ret_near_ret", "retired_near_returns" },
	{ "ex_ret_near_ret_mispred", "retired_near_returns_mispredicted" },
	{ "ex_ret_ops", "retired_ops" },
	{ "l2_cache_misses_from_dc_misses",
	  "core_to_l2_cacheable_request_access_status.ls_rd_blk_c" },
	{ "l2_cache_req_stat", "core_to_l2_cacheable_request_access_status" },
	{ "l2_request_g1", "requests_to_l2_group1" },
	{ "ls_l1_d_tlb_miss", "l1_dtlb_miss" },
	{ "ls_not_halted_cyc", "cycles_not_in_halt" },
};

static bool load_libpfm(struct libpfm *table, struct reel_error *err)
{
	struct lazy_library library = { .soname = "libpfm.so.4",
					.purpose = "a vendor's event name",
					.package = "libpfm4",
					.err = err };

	PFM_FUNCTIONS(LAZY_BIND)
	if (!library.has_failed)
		table->pfm_initialize(); /* if it fails, no PMU is present */
	return !library.has_failed;
}

/* The generic PMU has the kernel's own names, which we parse ourselves. */
static bool is_vendor_pmu(const struct libpfm *pfm, pfm_pmu_t id, pfm_pmu_info_t *pmu)
{
	*pmu = (pfm_pmu_info_t){ .size = sizeof *pmu };
	return pfm->pfm_get_pmu_info(id, pmu) == PFM_SUCCESS && pmu->is_present &&
	       pmu->type != PFM_PMU_TYPE_OS_GENERIC;
}

static bool encode_on(const struct libpfm *pfm, const char *pmu, const char *name,
		      struct vendor_encoding *encoding)
{
	struct perf_event_attr attr = { .size = sizeof attr };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof argument };
	int length = strcspn(name, ".");
	const char *event = name, *unit_masks = name + length;
	char text[512];

	for (size_t i = 0; starts_with(pmu, "amd64") && i < ARRAY_SIZE(amd_aliases); i++)
		if (strncasecmp(amd_aliases[i].perf, name, length) == 0 &&
		    !amd_aliases[i].perf[length])
			event = amd_aliases[i].libpfm;
	snprintf(text, sizeof text, "%s::%.*s%s", pmu, event == name ? length : (int)strlen(event),
		 event, unit_masks);
	if (pfm->pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
					   &argument) != PFM_SUCCESS)
		return false;
	*encoding = (struct vendor_encoding){ attr.type, attr.config, attr.config1, attr.config2 };
	return true;
}

size_t vendor_encode(const char *name, struct vendor_encoding encodings[MAX_VENDOR_ENCODINGS])
{
	struct reel_error ignored;
	struct libpfm pfm;
	pfm_pmu_info_t pmu;
	size_t count = 0;

	if (!load_libpfm(&pfm, &ignored))
		return 0;
	/* Backwards, so that a model's own table wins over the architectural one of its PMU. */
	for (int id = PFM_PMU_MAX; id > PFM_PMU_NONE && count < MAX_VENDOR_ENCODINGS; id--) {
		size_t twin = 0;

		if (!is_vendor_pmu(&pfm, id, &pmu) ||
		    !encode_on(&pfm, pmu.name, name, &encodings[count]))
			continue;
		while (encodings[twin].type != encodings[count].type)
			twin++;
		count += twin == count;
	}
	return count;
}

struct vendor_walk {
	struct libpfm pfm;
	event_visitor *visit;
	void *context;
	struct intern seen; /* each instance of an uncore PMU has the same names */
};

static bool visit_name(struct vendor_walk *w, const char *event, const char *unit_mask,
		       const char *description, struct reel_error *err)
{
	size_t before = w->seen.entries.count;
	char name[256];

	snprintf(name, sizeof name, "%s%s%s", event, *unit_mask ? "." : "", unit_mask);
	for (char *at = name; *at; at++)
		*at = tolower((uint8_t)*at);
	if (intern_add(&w->seen, name, strlen(name)) == INTERN_NONE)
		return fail_no_memory(err);
	return w->seen.entries.count == before ||
	       w->visit(w->context,
			&(struct named_event){
				.kind = EVENT_VENDOR, .name = name, .terms = description },
			err);
}

static bool visit_unit_masks(struct vendor_walk *w, int index, struct reel_error *err)
{
	pfm_event_info_t event = { .size = sizeof event };
	bool has_unit_masks = false;

	if (w->pfm.pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return true;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t attribute = { .size = sizeof attribute };

		if (w->pfm.pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attribute) !=
			    PFM_SUCCESS ||
		    attribute.type != PFM_ATTR_UMASK)
			continue;
		has_unit_masks = true;
		if (!visit_name(w, event.name, attribute.name, attribute.desc, err))
			return false;
	}
	return has_unit_masks || visit_name(w, event.name, "", event.desc, err);
}

bool visit_vendor_events(event_visitor *visit, void *context, struct reel_error *err)
{
	struct vendor_walk w = { .visit = visit, .context = context };
	bool ok = load_libpfm(&w.pfm, err);
	pfm_pmu_info_t pmu;

	for (int id = PFM_PMU_NONE; ok && id < PFM_PMU_MAX; id++)
		for (int index = is_vendor_pmu(&w.pfm, id, &pmu) ? pmu.first_event : -1;
		     ok && index >= 0; index = w.pfm.pfm_get_event_next(index))
			ok = visit_unit_masks(&w, index, err);
	intern_free(&w.seen);
	return ok;
}
