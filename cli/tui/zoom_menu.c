#include "tui/zoom_menu.h"

#include "tui/dialog.h"

struct label_share {
	struct label label;
	const char *comm; /* for a pid or a tid */
	struct amount amount;
};

struct label_shares {
	struct intern labels;
	ARRAY(struct label_share) list;
};

static void label_shares_free(struct label_shares *shares)
{
	intern_free(&shares->labels);
	array_free(&shares->list);
}

static bool add_set(struct label_shares *shares, const struct label_set *set, struct amount amount,
		    const char *key)
{
	for (const struct label *label = set->labels; label < set->labels + set->count; label++) {
		bool is_task = !strcmp(label->key, LABEL_TID) || !strcmp(label->key, LABEL_PID);

		if ((key && strcmp(label->key, key) != 0) || (!label->string && label->number < 0))
			continue;
		uint32_t id = intern_add(&shares->labels, label, sizeof *label);

		if (id == INTERN_NONE || !array_extend(&shares->list, (size_t)id + 1))
			return false;
		shares->list.items[id].label = *label;
		shares->list.items[id].comm = is_task ? label_comm(set) : NULL;
		amount_add(&shares->list.items[id].amount, amount);
	}
	return true;
}

static int compare_shares(const void *first, const void *second)
{
	const struct label_share *a = first, *b = second;

	return strcmp(a->label.key, b->label.key) ?: COMPARE(b->amount.weight, a->amount.weight);
}

static bool sum_labels(struct label_shares *shares, const struct profile *profile,
		       const struct selection *selection, const char *key)
{
	size_t count = profile->label_sets.entries.count;
	SCOPED_FREE struct amount *by_set = calloc(count + 1, sizeof *by_set);

	for (size_t i = 0; by_set && i < selection->cursor_count; i++) {
		const struct profile_row *row = &profile->rows.items[selection->cursors[i].row];

		amount_add(&by_set[row->labels], row->amount);
	}
	for (uint32_t id = 0; by_set && id < count; id++)
		if (by_set[id].samples &&
		    !add_set(shares, label_set_at(&profile->label_sets, id), by_set[id], key))
			return false;
	array_sort(&shares->list, compare_shares);
	return by_set;
}

bool choose_label(const struct scene *scene, const struct selection *selection, const char *key,
		  struct label *chosen)
{
	SCOPED(label_shares_free) struct label_shares shares = { 0 };
	SCOPED_BUFFER items = { 0 };

	if (!sum_labels(&shares, scene_profile(scene), selection, key) || !shares.list.count)
		return false;
	array_for (share, &shares.list) {
		put_format(&items, "%7.2f%%  ", scene_percent(scene, share->amount));
		put_zoom(&items, &(struct zoom){ .label = share->label });
		put_text(&items, share->comm ? "  " : "");
		put_name(&items, share->comm ?: "");
		put_u8(&items, '\n');
	}
	int choice =
		key && shares.list.count == 1 ? 0 : ask_choice("Zoom into", buffer_string(&items));

	if (choice >= 0)
		*chosen = shares.list.items[choice].label;
	return choice >= 0;
}
