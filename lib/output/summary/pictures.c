// SPDX-License-Identifier: MIT
#include "output/summary/pictures.h"

#include <math.h>

#include "output/words.h"

/* In pixels. */
#define CHART_HEIGHT 80

/* Percentages of a picture's width. */
#define SCENE_MARGIN 9.0
#define LAST_AXIS_LABEL 70.0 /* but for the one at the end */

static uint64_t least_of_digits(size_t digits)
{
	return digits ? UINT64_C(1) << (MIN(digits, 64) - 1) : 0;
}

static double log_height(uint64_t count, uint64_t most)
{
	return (CHART_HEIGHT - PICTURE_LINE) * log1p((double)count) / log1p((double)most);
}

void draw_histogram(const struct summary *summary, const struct distribution *distribution,
		    struct buf *out)
{
	uint64_t counts[DOUBLING_COUNT] = { 0 }, most = 0;
	size_t first = DOUBLING_COUNT, end = 0;

	distribution_by_doubling(distribution, counts);
	for (size_t i = 0; i < DOUBLING_COUNT; i++) {
		first = counts[i] ? MIN(first, i) : first;
		end = counts[i] ? i + 1 : end;
		most = MAX(most, counts[i]);
	}
	open_picture("histogram", CHART_HEIGHT + PICTURE_LINE, out);
	put_picture_label(100, CHART_HEIGHT + PICTURE_LINE - 4,
			  duration_words(least_of_digits(end), summary->in_seconds).text, out);
	for (size_t i = first; i < end; i++) {
		double width = 100.0 / (double)(end - first), x = (double)(i - first) * width;
		double height = log_height(counts[i], most);
		struct phrase from = duration_words(least_of_digits(i), summary->in_seconds);

		if (!((i - first) % howmany(end - first, 4)) && x < LAST_AXIS_LABEL)
			put_picture_label(x, CHART_HEIGHT + PICTURE_LINE - 4, from.text, out);
		if (!counts[i])
			continue;
		buf_printf(out,
			   "<rect x=\"%.2f%%\" width=\"%.2f%%\" y=\"%.1f\" height=\"%.1f\">"
			   "<title>%s from %s to %s</title></rect>",
			   x, width, CHART_HEIGHT - height, height, count_words(counts[i]).text,
			   from.text,
			   duration_words(least_of_digits(i + 1), summary->in_seconds).text);
		if (end - first <= 14 || counts[i] == most || i == end - 1)
			put_picture_label(x, (size_t)(CHART_HEIGHT - height) - 3,
					  real_words((double)counts[i]).text, out);
	}
	buf_puts(out, "</svg>\n");
}

/* False if the bin has no value that can be drawn. */
static bool mean_of(const struct series_bin *bin, double *mean)
{
	*mean = bin->weight ? bin->sum / bin->weight : 0;
	return bin->weight && isfinite(*mean);
}

static void put_time_axis(const struct summary *summary, struct time_window window, double x,
			  size_t y, struct buf *out)
{
	put_picture_label(x, y, time_words(window.from, summary->in_seconds).text, out);
	put_picture_label(100, y, time_words(window.to, summary->in_seconds).text, out);
}

void draw_series(const struct summary *summary, const struct series *series, double ceiling,
		 struct buf *out)
{
	double bins = ldexp((double)(summary->analysis->span.to - summary->analysis->span.from) + 1,
			    -series->shift);
	double low = 0, high = ceiling, mean;

	for (size_t i = 0; i < SERIES_BINS; i++) {
		if (mean_of(&series->bins[i], &mean)) {
			low = MIN(low, mean);
			high = MAX(high, mean);
		}
	}
	open_picture("series", CHART_HEIGHT + PICTURE_LINE, out);
	buf_printf(
		out,
		"<svg y=\"%d\" height=\"%d\" viewBox=\"0 0 %g 100\" preserveAspectRatio=\"none\">"
		"<rect width=\"100%%\" height=\"100\"/><path d=\"",
		PICTURE_LINE, CHART_HEIGHT - PICTURE_LINE, bins);
	for (size_t i = 0; i < SERIES_BINS; i++)
		if (mean_of(&series->bins[i], &mean))
			buf_printf(out, "M%zu 100V%.1fh1V100z", i,
				   high > low
					   ? 98 - 98 * ((mean / 2 - low / 2) / (high / 2 - low / 2))
					   : 98);
	buf_puts(out, "\"/></svg>");
	buf_printf(out, "<text y=\"%d\">%s to %s%s</text>", PICTURE_LINE - 4, real_words(low).text,
		   real_words(high).text, ceiling ? "%" : "");
	put_time_axis(summary, summary->analysis->span, 0, CHART_HEIGHT + PICTURE_LINE - 4, out);
	buf_puts(out, "</svg>\n");
}

static struct box box_in_scene(const struct summary *summary, const struct worst_case *one,
			       const struct task_run *run, size_t line)
{
	struct time_window window = one->scene_window;
	double scale = (100 - SCENE_MARGIN) / (double)MAX(window.to - window.from, 1);

	return (struct box){ SCENE_MARGIN + (double)(run->from - window.from) * scale,
			     (double)(run->to - run->from) * scale,
			     line,
			     run->task.name,
			     duration_words(run->to - run->from, summary->in_seconds),
			     hue_of(run->task.name, 40, 260) };
}

void draw_worst_case(const struct summary *summary, const struct worst_case *one, struct buf *out)
{
	struct task_run wait = { one->start, one->end, one->task };
	struct box box = box_in_scene(summary, one, &wait, 0);
	size_t height = (one->scene_count + 1) * PICTURE_LINE;

	open_picture("scene", height + PICTURE_LINE, out);
	put_picture_label(0, PICTURE_LINE - 5, "waiting", out);
	box.hue = 0;
	put_box(&box, out);
	for (size_t i = 0; i < one->scene_count; i++) {
		buf_printf(out, "<text y=\"%zu\">CPU %u</text>", (i + 2) * PICTURE_LINE - 5,
			   one->scene[i].cpu);
		array_for_each(run, &one->scene[i].runs) {
			struct box turn = box_in_scene(summary, one, run, i + 1);

			if (run->task.pid)
				put_box(&turn, out);
		}
	}
	for (int side = 0; side < 2; side++)
		buf_printf(out, "<line x1=\"%.3f%%\" x2=\"%.3f%%\" y2=\"%zu\"/>",
			   box.x + side * box.width, box.x + side * box.width, height);
	put_time_axis(summary, one->scene_window, SCENE_MARGIN, height + PICTURE_LINE - 4, out);
	buf_puts(out, "</svg>\n");
}
