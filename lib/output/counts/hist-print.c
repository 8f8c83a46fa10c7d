// SPDX-License-Identifier: MIT
/*
 * Prints hist's trees. They run from callee to callers, while the counted ones run the other way,
 * and turning those over would multiply their size. So a branch is a run in an array of stacks:
 * each stack moves out to its caller, and grouping by that caller splits the run into branches.
 */
#include <inttypes.h>

#include "base/array.h"
#include "base/digits.h"
#include "output/counts/hist.h"
#include "output/words.h"

#define FLUSH_SIZE (64 * KiB)
#define NAME_WIDTH 30
/* What comes before a branch's bar, and between a bar and a frame that is no fork. */
#define BAR_INDENT "            "
#define FRAME_INDENT "          "

struct counted_stack {
	const struct stack_node *frame; /* the one being printed */
	uint64_t count;
};

/* The stacks that have the same frames so far. */
struct branch {
	const struct hist_task *task; /* only in a heading */
	const struct frame_name *name;
	struct counted_stack *stacks;
	size_t size;
	uint64_t count;
};

struct branches {
	ARRAY(struct branch) list;
};

struct hist_printer {
	const struct text_output *output;
	struct buf text;
	struct buf bars; /* what starts a line of the current branch */
	ARRAY(struct counted_stack) stacks;
	struct branches headings;
	/* For split(). */
	ARRAY(struct counted_stack) unsorted;
	ARRAY(size_t) branch_of_name; /* by its index: 1 + that of the branch, or 0 */
};

static void branches_release(struct branches *branches)
{
	free(branches->list.items);
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	if (a->task && a->task->pid != b->task->pid)
		return a->task->pid < b->task->pid ? -1 : 1;
	return strcmp(a->name->text, b->name->text) ?: a->stacks < b->stacks ? -1 : 1;
}

/* Adds a branch for each name among the frames of @stacks, and puts each one's stacks together. */
static struct error *split(struct hist_printer *printer, struct counted_stack *stacks, size_t size,
			   const struct hist_task *task, struct branches *out)
{
	size_t first = out->list.count;

	TRY(array_grow_to(&printer->unsorted, size));
	for (size_t i = 0; i < size; i++) {
		const struct frame_name *name = stacks[i].frame->name;

		TRY(array_grow_to(&printer->branch_of_name, name->index + 1));

		size_t *number = &printer->branch_of_name.items[name->index];

		if (!*number) {
			TRY(array_append(&out->list, (struct branch){ task, name }));
			*number = out->list.count;
		}
		out->list.items[*number - 1].size++;
		out->list.items[*number - 1].count += stacks[i].count;
		printer->unsorted.items[i] = stacks[i];
	}
	/* Each branch is filled from its end. */
	for (size_t i = first; i < out->list.count; i++)
		out->list.items[i].stacks = stacks += out->list.items[i].size;
	for (size_t i = 0; i < size; i++) {
		struct counted_stack stack = printer->unsorted.items[i];
		size_t number = printer->branch_of_name.items[stack.frame->name->index];

		*--out->list.items[number - 1].stacks = stack;
	}
	for (size_t i = first; i < out->list.count; i++)
		printer->branch_of_name.items[out->list.items[i].name->index] = 0;
	return NULL;
}

static void sort_branches(struct branches *branches)
{
	if (branches->list.count > 1)
		qsort(branches->list.items, branches->list.count, sizeof(struct branch),
		      compare_branches);
}

/* Moves each stack to its caller, and drops those that have none. True if they stay one branch. */
static bool move_outwards(struct branch *branch)
{
	struct counted_stack *stacks = branch->stacks;
	size_t size = branch->size;
	bool is_one = true;

	branch->size = 0;
	for (size_t i = 0; i < size; i++) {
		struct counted_stack caller = { stacks[i].frame->parent, stacks[i].count };

		if (caller.frame->name)
			stacks[branch->size++] = caller;
		is_one &= caller.frame->name && caller.frame->name == stacks[0].frame->name;
	}
	return is_one;
}

static always_inline void put_line_start(struct hist_printer *printer, const char *text)
{
	buf_append(&printer->text, printer->bars.data, printer->bars.len);
	buf_puts(&printer->text, text);
}

/* Prints the callers that all of @branch shares, and leaves its stacks at the first that differ. */
static void put_shared_callers(struct hist_printer *printer, struct branch *branch)
{
	while (move_outwards(branch)) {
		const struct frame_name *name = branch->stacks->frame->name;

		put_line_start(printer, FRAME_INDENT);
		buf_append(&printer->text, name->text, name->len);
		buf_putc(&printer->text, '\n');
	}
}

static struct error *flush_if_full(struct hist_printer *printer)
{
	return printer->text.len < FLUSH_SIZE ? NULL
					      : text_output_flush(printer->output, &printer->text);
}

static void put_count(struct buf *text, uint64_t count)
{
	char *at = buf_reserve(text, DIGITS_ROOM);

	if (at)
		buf_commit(text, put_decimal(at, count));
}

/* "%12.34". Like printf(), which would be the largest cost of a tree, it rounds a half to even. */
static void put_share(struct buf *text, uint64_t part, uint64_t whole)
{
	uint64_t hundredths = part * 10000 / whole, rest = part * 10000 % whole;

	hundredths += 2 * rest + hundredths % 2 > whole;
	buf_putc(text, '%');
	put_count(text, hundredths / 100);
	buf_append(text, (char[]){ '.', '0' + hundredths / 10 % 10, '0' + hundredths % 10 }, 3);
}

static void put_fork(struct hist_printer *printer, const struct branch *fork, uint64_t whole)
{
	struct buf *text = &printer->text;

	put_line_start(printer, BAR_INDENT "|\n");
	put_line_start(printer, BAR_INDENT "|--");
	put_share(text, fork->count, whole);
	buf_puts(text, "-- ");
	buf_append(text, fork->name->text, fork->name->len);
	buf_puts(text, "  # ");
	put_count(text, fork->count);
	buf_putc(text, '\n');
}

/* Prints a fork for each name among the present frames of @parent. */
static struct error *put_forks(struct hist_printer *printer, const struct branch *parent)
{
	__attribute__((cleanup(branches_release))) struct branches forks = { 0 };
	size_t bars_len = printer->bars.len;

	TRY(split(printer, parent->stacks, parent->size, NULL, &forks));
	sort_branches(&forks);
	array_for_each(fork, &forks.list) {
		bool is_last = fork + 1 == forks.list.items + forks.list.count;

		put_fork(printer, fork, parent->count);
		buf_puts(&printer->bars, is_last ? BAR_INDENT " " : BAR_INDENT "|");
		TRY(buf_check(&printer->bars));
		put_shared_callers(printer, fork);
		TRY(flush_if_full(printer));
		TRY(put_forks(printer, fork));
		printer->bars.len = bars_len;
	}
	return NULL;
}

static struct error *put_heading(struct hist_printer *printer, struct branch *heading,
				 uint64_t total)
{
	const struct frame_name *name = heading->name;
	int stars = name->len > 2 && *name->text == '*';
	struct buf *text = &printer->text;

	if (heading != printer->headings.list.items)
		buf_putc(text, '\n');
	buf_puts(text, "  ");
	put_share(text, heading->count, total);
	if (heading->task->name) {
		buf_printf(text, "  (%d) ", heading->task->pid);
		put_name(heading->task->name, text);
	} else {
		buf_puts(text, " <all pids>");
	}
	buf_printf(text, " %*.*s #%" PRIu64 "\n         |\n         --- %s\n", NAME_WIDTH,
		   (int)name->len - 2 * stars, name->text + stars, heading->count, name->text);
	/* As in trace-cmd, a tree that forks anywhere starts with a fork. */
	if (heading->size == 1)
		put_shared_callers(printer, heading);
	else
		move_outwards(heading);
	TRY(put_forks(printer, heading));
	return flush_if_full(printer);
}

static struct error *gather_stacks(struct hist_printer *printer, const struct stack_node *root)
{
	for (const struct stack_node *node = root; (node = stack_node_next(node));)
		if (node->own)
			TRY(array_append(&printer->stacks,
					 (struct counted_stack){ node, node->own }));
	return NULL;
}

static struct error *find_headings(struct hist_printer *printer, struct hist_task *const *tasks,
				   size_t count)
{
	auto_free size_t *starts = calloc(count + 1, sizeof(*starts));

	if (!starts)
		return error_nomem();
	for (size_t i = 0; i < count; i++) {
		TRY(gather_stacks(printer, &tasks[i]->with_callers));
		TRY(gather_stacks(printer, &tasks[i]->without_callers));
		starts[i + 1] = printer->stacks.count;
	}
	/* Only now do the stacks stay where they are. */
	for (size_t i = 0; i < count && printer->stacks.count; i++)
		TRY(split(printer, printer->stacks.items + starts[i], starts[i + 1] - starts[i],
			  tasks[i], &printer->headings));
	sort_branches(&printer->headings);
	return NULL;
}

static void printer_release(struct hist_printer *printer)
{
	buf_release(&printer->text);
	buf_release(&printer->bars);
	free(printer->stacks.items);
	free(printer->unsorted.items);
	free(printer->branch_of_name.items);
	branches_release(&printer->headings);
}

struct error *hist_print(struct hist_task *const *tasks, size_t count,
			 const struct text_output *output)
{
	__attribute__((cleanup(printer_release))) struct hist_printer printer = { output };
	uint64_t total = 0;

	TRY(find_headings(&printer, tasks, count));
	array_for_each(heading, &printer.headings.list)
		total += heading->count;
	array_for_each(heading, &printer.headings.list)
		TRY(put_heading(&printer, heading, MAX(total, 1)));
	return text_output_flush(output, &printer.text);
}
