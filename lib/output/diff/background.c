// SPDX-License-Identifier: MIT
/*
 * What the two runs as a whole say about any one row: how much more work AFTER did, how long the
 * machine stalls, and how far its rows scatter. A change to a program moves a few rows. A busy or
 * virtual machine moves them all, each by another amount.
 */
#include <math.h>

#include "output/diff/diff-internal.h"

#define FEWEST_ROWS 8
/* Three standard deviations of a normal distribution, in median absolute deviations. */
#define DEVIATIONS 4.45
/* As ratios. A fault that starves many tasks scatters the rows too, and must not excuse itself. */
#define MOST_SCATTER_OF_MEDIANS 1.9
#define MOST_SCATTER 10

/* Only if every span was called more often: one that alone was is a change in the program. */
static double find_work_ratio(const struct diff *diff)
{
	double least = INFINITY;

	array_for_each(table, &diff->tables)
		array_for_each(row, &table->rows)
			if (table->section->diff.marks_work && row_samples(*row))
				least = MIN(least, (double)(*row)->durations[AFTER].count /
							   (double)(*row)->durations[BEFORE].count);
	return isfinite(least) ? MAX(least, 1) : 1;
}

static int compare_doubles(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static double median_of(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[(count - 1) / 2];
}

struct log_ratios {
	ARRAY(double) list;
};

static void log_ratios_release(struct log_ratios *ratios)
{
	free(ratios->list.items);
}

/* The scatter is taken around the common shift, so that it does not hide a slowdown of all rows. */
static struct error *find_scatter(struct diff *diff, enum column column)
{
	__attribute__((cleanup(log_ratios_release))) struct log_ratios ratios = { 0 };

	array_for_each(table, &diff->tables)
		array_for_each(row, &table->rows) {
			const struct figure *figure = row_figure(*row, column);

			if (figure && row_samples(*row) >= FEWEST_SAMPLES &&
			    !table->section->diff.marks_work && figure->values[BEFORE] &&
			    figure->values[AFTER])
				TRY(array_append(&ratios.list, log(figure->values[AFTER] /
								   figure->values[BEFORE])));
		}
	if (ratios.list.count < FEWEST_ROWS)
		return NULL;

	double shift = median_of(ratios.list.items, ratios.list.count);

	array_for_each(ratio, &ratios.list)
		*ratio = fabs(*ratio - shift);
	diff->scatter[column] =
		MIN(DEVIATIONS * median_of(ratios.list.items, ratios.list.count),
		    log(column == COL_MEDIAN ? MOST_SCATTER_OF_MEDIANS : MOST_SCATTER));
	if (column == COL_MEDIAN)
		diff->common_shift = expm1(shift);
	return NULL;
}

/* A stall is a longest interval that the other run comes nowhere near, in a row that is else alike.
 */
static void note_stall(struct diff *diff, const struct diff_row *row)
{
	const struct figure *max = row_figure(row, COL_MAX), *median = row_figure(row, COL_MEDIAN);

	if (!max || !median || row_samples(row) < FEWEST_SAMPLES || row->is_kernel_thread ||
	    is_chosen_by_user(row))
		return;
	for_each_side(side)
		if (max->values[side] >= 3 * max->values[!side] &&
		    median->values[side] < 2 * median->values[!side])
			diff->stalls[side] =
				MAX(diff->stalls[side], max->values[side] - max->values[!side]);
}

struct error *measure_background(struct diff *diff)
{
	array_for_each(table, &diff->tables)
		array_for_each(row, &table->rows)
			note_stall(diff, *row);
	diff->work_ratio = find_work_ratio(diff);
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		if (COLUMN_BIT(column) & PER_INTERVAL_COLUMNS)
			TRY(find_scatter(diff, column));
	return NULL;
}
