// SPDX-License-Identifier: MIT
/*
 * An explanation as one page, which loads nothing and runs nothing. Its timeline has a line for
 * each thread on the path. At each moment one bar is coloured, and the threads that wait for it are
 * grey.
 */
#include "output/explain/prose.h"
#include "output/page.h"

#define MOST_LINES 40
/* Of a long chain, so many waits above each bar are drawn. */
#define MOST_WAITS_DRAWN 8
/* Percentages of the picture's width. */
#define NAMES_WIDTH 16.0

static const char style[] = ".verdict { font-size: 1.2em; margin-bottom: 1em }\n"
			    "pre { overflow: auto } .path .wait { fill: #8884 }\n"
			    ".key { color: #000; padding: .1em .5em; white-space: nowrap }\n";

static const struct {
	unsigned int hue;
	const char *label; /* NULL if an earlier kind has the same colour */
} looks[STEP_KIND_COUNT] = {
	[STEP_RUNNING] = { 120, "running" },
	[STEP_SLEEPING] = { 205, "sleeping" },
	[STEP_BLOCKED] = { 30, "blocked" },
	[STEP_PREEMPTED] = { 0, "preempted" },
	[STEP_THROTTLED] = { 320, "throttled" },
	[STEP_PREEMPTION_OFF] = { 275, "preemption off" },
	[STEP_IRQS_OFF] = { 275 },
	[STEP_INTERRUPT] = { 55, "interrupt" },
	[STEP_TIMER_LATE] = { 170, "not known" },
	[STEP_IDLE] = { 170 },
	[STEP_RUNNABLE] = { 170 },
	[STEP_STALLED] = { 170 },
	[STEP_UNKNOWN] = { 170 },
};

struct picture {
	const struct explanation *e;
	const char *names[MOST_LINES]; /* of the lines' threads; the last line takes all the rest */
	size_t count;
	struct buf bars;
};

static size_t line_of(struct picture *picture, const struct thread *thread)
{
	size_t line = 0;

	while (line < picture->count && picture->names[line] != thread->name)
		line++;
	if (line < picture->count)
		return line;
	if (picture->count == MOST_LINES) {
		picture->names[MOST_LINES - 1] = "(others)";
		return MOST_LINES - 1;
	}
	picture->names[picture->count] = thread->name;
	return picture->count++;
}

static void draw_segment(struct picture *picture, const struct path_segment *segment)
{
	const struct explanation *e = picture->e;
	const struct path_step *step = segment->step, *wait = step->key.parent;
	double scale = (100 - NAMES_WIDTH) / 100;
	auto_buf struct buf words = { 0 };
	struct box box = {
		NAMES_WIDTH + scale * percent_of(e, segment->time.from - e->subject.window.from),
		scale * percent_of(e, window_length(segment->time)),
		.detail = time_taken(e, window_length(segment->time)),
		.hue = looks[step->key.kind].hue,
	};

	for (int i = 0; wait->depth && i < MOST_WAITS_DRAWN; i++, wait = wait->key.parent)
		buf_printf(
			&picture->bars,
			"<rect class=\"wait\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%zu\" height=\"%d\"/>",
			box.x, box.width,
			line_of(picture, wait->thread) * PICTURE_LINE + PICTURE_LINE / 3,
			PICTURE_LINE / 3);
	put_step(e, step, &words);
	box.name = buf_string(&words);
	box.line = line_of(picture, step->thread);
	put_box(&box, &picture->bars);
	picture->bars.failed |= words.failed;
}

static void draw_path(const struct explanation *e, struct buf *out)
{
	struct picture picture = { e };
	auto_buf struct buf words = { 0 };
	bool is_listed = true;

	/* The threads that matter get the first lines. */
	line_of(&picture, e->thread);
	for (const struct path_step *step = &e->path.root; step; step = path_next(step, !is_listed))
		if ((is_listed = is_worth_listing(e, step)))
			line_of(&picture, step->thread);
	for (size_t i = e->path.segments.count; i--;)
		draw_segment(&picture, &e->path.segments.items[i]);

	size_t height = (picture.count + 1) * PICTURE_LINE;

	open_picture("path", height, out);
	for (size_t i = 0; i < picture.count; i++) {
		buf_printf(out, "<text y=\"%zu\">", (i + 1) * PICTURE_LINE - 5);
		put_name(picture.names[i], &words);
		put_as_html(&words, out);
		buf_puts(out, "</text>");
	}
	buf_append(out, picture.bars.data, picture.bars.len);
	put_picture_label(NAMES_WIDTH, height - 4,
			  time_words(e->subject.window.from, counts_seconds(e)).text, out);
	put_picture_label(100, height - 4, time_words(e->subject.window.to, counts_seconds(e)).text,
			  out);
	buf_puts(out, "</svg>\n");
	out->failed |= picture.bars.failed;
	buf_release(&picture.bars);
}

static void put_key(struct buf *out)
{
	buf_puts(out, "<p>");
	for (enum step_kind kind = 0; kind < STEP_KIND_COUNT; kind++)
		if (looks[kind].label)
			buf_printf(
				out,
				"<span class=\"key\" style=\"background: hsl(%u,75%%,72%%)\">%s</span> ",
				looks[kind].hue, looks[kind].label);
	buf_puts(out, "A thin grey bar is a wait for another thread.</p>\n");
}

void explanation_put_page(const struct explanation *e, struct buf *out)
{
	auto_buf struct buf words = { 0 };

	buf_puts(&words, "Why ");
	put_name(e->subject.type == SUBJECT_INTERVAL ? e->subject.name : e->thread->name, &words);
	buf_printf(&words, " took %s", time_taken(e, window_length(e->subject.window)).text);
	page_start(&words, style, NULL, out);
	put_verdict(e, &words);
	put_html_element("p class=\"verdict\"", &words, out);
	draw_path(e, out);
	put_key(out);
	put_evidence(e, &words);
	put_html_element("pre", &words, out);
	buf_putc(out, '\n');
}
