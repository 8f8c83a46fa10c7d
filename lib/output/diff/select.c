// SPDX-License-Identifier: MIT
/* Keeps the rows that --only and --ignore choose. */
#include <fnmatch.h>

#include "base/nearest.h"
#include "output/diff/diff-internal.h"

struct selector {
	const struct diff_table *table; /* NULL for any */
	const char *name;		/* a pattern; NULL for any */
};

/* A name may hold colons too, so only a table's key is taken for one. */
static struct selector parse_selector(const struct diff *diff, const char *text)
{
	size_t len = strcspn(text, ":");

	array_for_each(table, &diff->tables)
		if (strlen(table->section->key) == len && !strncmp(text, table->section->key, len))
			return (struct selector){ table, text[len] ? text + len + 1 : NULL };
	return (struct selector){ .name = text };
}

static bool selects(struct selector selector, const struct diff_row *row)
{
	return (!selector.table || selector.table == row->table) &&
	       (!selector.name || !strcmp(selector.name, row->name) ||
		!fnmatch(selector.name, row->name, 0));
}

static bool selects_any(const struct diff *diff, struct selector selector, enum side side)
{
	array_for_each(table, &diff->tables)
		array_for_each(row, &table->rows)
			if ((*row)->members[side] && selects(selector, *row))
				return true;
	return false;
}

static struct error *refuse_selector(const struct diff *diff, const char *text)
{
	struct selector selector = parse_selector(diff, text);
	struct error *err = error_new(ERR_USAGE, "--only '%s' matches no row of either run", text);
	struct nearest nearest = { .typed = selector.name };

	if (!selector.name)
		return error_advise(err, "'flyrec summary --help' says what records that table");
	array_for_each(table, &diff->tables) {
		if (!selector.table && table->rows.count)
			nearest_offer(&nearest, table->section->key);
		array_for_each(row, &table->rows)
			if (!selector.table || selector.table == table)
				nearest_offer(&nearest, (*row)->name);
	}
	if (nearest.count)
		return nearest_advise(&nearest, err);
	return error_advise(err, "give TABLE, NAME or TABLE:NAME as 'flyrec diff --json' has them");
}

/* A gate on a row that is missing would pass for ever. One that ignores such a row is still safe.
 */
static struct error *check_selectors(struct diff *diff)
{
	array_for_each(text, &diff->options->only.list) {
		struct selector selector = parse_selector(diff, *text);
		bool in_before = selects_any(diff, selector, BEFORE);
		bool in_after = selects_any(diff, selector, AFTER);

		if (!in_before && !in_after)
			return refuse_selector(diff, *text);
		if (!in_before || !in_after)
			TRY(add_doubt(diff, "--only '%s' matches no row of %s.", *text,
				      side_name(in_before ? AFTER : BEFORE)));
	}
	array_for_each(text, &diff->options->ignore.list) {
		struct selector selector = parse_selector(diff, *text);

		if (!selects_any(diff, selector, BEFORE) && !selects_any(diff, selector, AFTER))
			TRY(add_remark(diff, "--ignore '%s' matches no row.", *text));
	}
	return NULL;
}

static bool is_kept(const struct diff *diff, struct diff_row *row)
{
	bool is_chosen = !diff->options->only.list.count;

	array_for_each(text, &diff->options->ignore.list)
		if (selects(parse_selector(diff, *text), row))
			return false;
	array_for_each(text, &diff->options->only.list) {
		struct selector selector = parse_selector(diff, *text);

		if (selects(selector, row)) {
			is_chosen = true;
			row->is_named |= selector.name != NULL;
		}
	}
	return row->is_recorder ? row->is_named : is_chosen;
}

struct error *select_rows(struct diff *diff)
{
	TRY(check_selectors(diff));
	array_for_each(table, &diff->tables) {
		size_t kept = 0;

		array_for_each(row, &table->rows)
			if (is_kept(diff, *row))
				table->rows.items[kept++] = *row;
			else
				row_release(*row);
		table->rows.count = kept;
	}
	return NULL;
}
