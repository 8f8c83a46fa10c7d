// SPDX-License-Identifier: MIT
/*
 * Pairs the rows of two runs. Only names last from one run to the next, so all the rows of one
 * name are added up, and their percentiles are found again from their merged durations.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

#include "base/strmap.h"
#include "output/diff/diff-internal.h"
#include "output/summary/importance.h"

struct matcher {
	struct diff *diff;
	struct diff_table *table;
	struct strmap rows_by_name;
	/* Each value has a bit for each side that has the name. */
	struct strmap names;	/* as they are */
	struct strmap patterns; /* of the names that only one side has, without their numbers */
	struct arena scratch;
	struct buf name;
};

#define BOTH_SIDES (1 << BEFORE | 1 << AFTER)

/* Turns each number in @name into a star. */
static void mask_numbers(struct buf *name)
{
	size_t kept = 0;
	bool in_number = false;

	for (size_t i = 0; i < name->len; i++) {
		bool is_digit = isdigit((unsigned char)name->data[i]);

		if (!is_digit || !in_number)
			name->data[kept++] = (char)(is_digit ? '*' : name->data[i]);
		in_number = is_digit;
	}
	name->len = kept;
}

/* Drops what is a matter of chance: the size of a group, and which CPU's kernel thread ran. */
static void find_lasting_name(struct matcher *m, const struct summary_row *row)
{
	bool is_task = m->table->section->diff.names_tasks;
	const char *name =
		is_task && row->group_name ? row->group_name : ROW_GET(row, COL_NAME, text);

	m->name.len = 0;
	buf_puts(&m->name, is_task && !fnmatch("kworker/*", name, 0) ? "kworker/*" : name);
	if (is_task && is_kernel_thread(name))
		mask_numbers(&m->name);
}

static unsigned int sides_of(const struct strmap *map, struct buf *name)
{
	const uint8_t *sides = strmap_get(map, buf_string(name), name->len);

	return sides ? *sides : 0;
}

static struct error *mark_side(struct matcher *m, struct strmap *map, enum side side)
{
	const char *name = buf_string(&m->name);

	TRY(buf_check(&m->name));

	uint8_t *sides = strmap_get(map, name, m->name.len);

	if (!sides) {
		sides = arena_alloc(&m->scratch, 1 + m->name.len);
		if (!sides)
			return error_nomem();
		TRY(strmap_add(map, memcpy(sides + 1, name, m->name.len), m->name.len, sides));
	}
	*sides |= 1 << side;
	return NULL;
}

/* "worker-12" of one run is "worker-57" of the other, if neither run has the other's name. */
static struct error *find_renumbered(struct matcher *m)
{
	for_each_side(side)
		for_each_row(row, m->table->sources[side]) {
			find_lasting_name(m, row);
			TRY(mark_side(m, &m->names, side));
		}
	for_each_side(side)
		for_each_row(row, m->table->sources[side]) {
			find_lasting_name(m, row);
			if (sides_of(&m->names, &m->name) == BOTH_SIDES)
				continue;
			mask_numbers(&m->name);
			TRY(mark_side(m, &m->patterns, side));
		}
	return NULL;
}

static void find_matching_name(struct matcher *m, const struct summary_row *row)
{
	find_lasting_name(m, row);
	if (!m->patterns.count || sides_of(&m->names, &m->name) == BOTH_SIDES)
		return;
	mask_numbers(&m->name);
	if (sides_of(&m->patterns, &m->name) != BOTH_SIDES)
		find_lasting_name(m, row);
}

static struct error *find_row(struct matcher *m, struct diff_row **out)
{
	struct diff_table *table = m->table;
	const char *name = buf_string(&m->name);

	TRY(buf_check(&m->name));
	*out = strmap_get(&m->rows_by_name, name, m->name.len);
	if (*out)
		return NULL;

	struct diff_row *row = *out = arena_alloc(
		&m->diff->arena, sizeof(*row) + table->figure_count * sizeof(struct figure));

	if (!row || !(row->name = arena_string(&m->diff->arena, name, m->name.len)))
		return error_nomem();
	row->table = table;
	row->is_kernel_thread = table->section->diff.names_tasks && is_kernel_thread(name);
	row->is_recorder = true;

	struct figure *figure = row->figures;

	for (enum column column = 0; column < COLUMN_COUNT; column++)
		if (table->columns & COLUMN_BIT(column))
			*figure++ = (struct figure){ .column = column,
						     .type = column_infos[column].type };
	TRY(array_append(&table->rows, row));
	return strmap_add(&m->rows_by_name, row->name, m->name.len, row);
}

static void add_to_figure(struct figure *figure, enum side side, const struct summary_row *source)
{
	bool is_real = figure->type == CELL_REAL || figure->type == CELL_PERCENT;
	double value = is_real ? ROW_GET(source, figure->column, real)
			       : (double)ROW_GET(source, figure->column, amount);
	double *sum = &figure->values[side];

	if (!row_has(source, figure->column) || !isfinite(value))
		return;
	if (!figure->has[side])
		*sum = value;
	else if (figure->column == COL_MAX || figure->column == COL_HIGHEST)
		*sum = MAX(*sum, value);
	else if (figure->column == COL_LOWEST)
		*sum = MIN(*sum, value);
	else if (isfinite(*sum + value))
		*sum += value;
	figure->has[side] = true;
}

static struct error *add_source_row(struct matcher *m, enum side side,
				    const struct summary_row *source)
{
	struct diff_row *row;

	find_matching_name(m, source);
	TRY(find_row(m, &row));
	row->members[side]++;
	row->is_recorder &= source->is_last;
	row->is_kernel_thread |= source->group_name && is_kernel_thread(source->group_name);
	if (row_has(source, COL_UNIT))
		row->unit = ROW_GET(source, COL_UNIT, text);
	for_each_figure(figure, row)
		add_to_figure(figure, side, source);
	return source->distribution.count
		       ? distribution_merge(&row->durations[side], &source->distribution)
		       : NULL;
}

static void take_from_durations(struct figure *figure, enum side side,
				struct distribution *durations)
{
	if (figure->column == COL_MEAN)
		figure->values[side] = round((double)durations->total / (double)durations->count);
	else if (figure->column == COL_MEDIAN)
		figure->values[side] = (double)distribution_percentile(durations, 50);
	else if (figure->column == COL_P99)
		figure->values[side] = (double)distribution_percentile(durations, 99);
	else
		return;
	figure->type = CELL_DURATION;
	figure->has[side] = true;
}

static bool is_amount(enum column column)
{
	enum cell_type type = column_infos[column].type;

	return type != CELL_TEXT && type != CELL_ID && type != CELL_PRIORITY && type != CELL_TIME;
}

/* Every amount that any row has, and a mean for durations. */
static void choose_columns(struct diff_table *table)
{
	uint64_t present = 0;

	for_each_side(side)
		for_each_row(row, table->sources[side])
			present |=
				row->present | (row->distribution.count ? COLUMN_BIT(COL_MEAN) : 0);
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		if (is_amount(column))
			table->columns |= present & COLUMN_BIT(column);
	table->figure_count = __builtin_popcountll(table->columns);
}

static void matcher_release(struct matcher *m)
{
	strmap_release(&m->rows_by_name);
	strmap_release(&m->names);
	strmap_release(&m->patterns);
	arena_release(&m->scratch);
	buf_release(&m->name);
}

struct error *match_rows(struct diff *diff, struct diff_table *table)
{
	__attribute__((cleanup(matcher_release))) struct matcher m = { diff, table };
	const struct diff_rule *rule = &table->section->diff;

	choose_columns(table);
	if (rule->names_tasks || rule->has_serial_numbers)
		TRY(find_renumbered(&m));
	for_each_side(side)
		for_each_row(source, table->sources[side])
			TRY(add_source_row(&m, side, source));
	array_for_each(row, &table->rows)
		for_each_figure(figure, *row)
			for_each_side(side)
				if ((*row)->durations[side].count)
					take_from_durations(figure, side, &(*row)->durations[side]);
	return NULL;
}

const struct figure *row_figure(const struct diff_row *row, enum column column)
{
	for_each_figure(figure, row)
		if (figure->column == column && (figure->has[BEFORE] || figure->has[AFTER]))
			return figure;
	return NULL;
}

void row_release(struct diff_row *row)
{
	for_each_side(side)
		distribution_release(&row->durations[side]);
}

struct error *diff_parse_figures(const char *list, uint64_t *columns)
{
	for (const char *word = list;; word++) {
		size_t len = strcspn(word, ",");
		enum column column = 0;

		while (column < COLUMN_COUNT &&
		       (!is_amount(column) || strlen(column_infos[column].key) != len ||
			strncasecmp(word, column_infos[column].key, len)))
			column++;
		if (column == COLUMN_COUNT)
			return error_new(
				ERR_USAGE,
				"'%.*s' is not a figure; choose among those of --json, such as median, mean, p99, max, total, own or count",
				(int)len, word);
		*columns |= COLUMN_BIT(column);
		word += len;
		if (!*word)
			return NULL;
	}
}
