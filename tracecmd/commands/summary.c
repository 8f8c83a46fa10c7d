// SPDX-License-Identifier: MIT
/* flyrec summary: say what was slow in a trace, and why. */
#include "output/summary/summary.h"

#include <sys/ioctl.h>

#include "base/quantity.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "commands/commands.h"
#include "format/file-input.h"
#include "process/result-file.h"

#define USUAL_SCREEN_LINES 60
#define PROMPT_LINES 2
#define USUAL_PAGE_ROWS 200

struct summary_args {
	struct input_args input;
	bool json, csv;
	const char *page;
	size_t rows; /* 0 if not chosen */
	const char *task;
	const struct column_info *sort_by;
	struct tree_options tree;
	struct verbosity verbosity;
};

static struct error *parse_sort(const char *text, void *field)
{
	return summary_find_column(text, (const struct column_info **)field);
}

static struct error *parse_depth(const char *text, void *field)
{
	struct tree_options *tree = field;
	int64_t depth;

	TRY(parse_integer(text, 1, INT32_MAX, &depth));
	tree->depth = depth;
	tree->is_wanted = true;
	return NULL;
}

static struct error *parse_min_time(const char *text, void *field)
{
	struct tree_options *tree = field;

	tree->is_wanted = true;
	return cli_microseconds.parse(text, &tree->min_time);
}

#define FIELD(name) offsetof(struct summary_args, name)

static const struct cli_option options[] = {
	{ 0, "json", &cli_flag, FIELD(json), NULL, "print every figure as JSON" },
	{ 0, "csv", &cli_flag, FIELD(csv), NULL, "print every figure as CSV" },
	{ 0, "html", &cli_string, FIELD(page), "FILE", "also write a page with charts to FILE" },
	{ 0, "rows", &cli_rows, FIELD(rows), "N|all",
	  "so many rows of every table, whatever fits a screen" },
	{ 0, "task", &cli_string, FIELD(task), "NAME|PID", "count only this thread or process" },
	{ 0, "sort", CLI_ACTION(CLI_VALUE, parse_sort), FIELD(sort_by), "KEY",
	  "order the tables by total, count, max, p99, name or another key" },
	{ 0, "tree", &cli_flag, FIELD(tree.is_wanted), NULL,
	  "print the trees of kernel functions, spans and Python calls" },
	{ 0, "depth", CLI_ACTION(CLI_VALUE, parse_depth), FIELD(tree), "N",
	  "the same, with so many levels of calls" },
	{ 0, "min-time", CLI_ACTION(CLI_VALUE, parse_min_time), FIELD(tree), "TIME",
	  "the same, with only the rows whose total is at least TIME (us)" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static const char parts[] =
	"Each part appears if its events were recorded:\n"
	"  CPU use and CPU time    -e sched_switch\n"
	"  Thread states, waits    -e sched_switch -e sched_wakeup -e sched_wakeup_new\n"
	"  Wake-up latency         the same\n"
	"  Longest waits           the same; -e sched -e irq -e irq_vectors explains more\n"
	"  Off-CPU time by stack   -e sched_switch -R stacktrace\n"
	"  Timer latency           -p timerlat\n"
	"  Interrupts              -e irq; on x86, -e irq_vectors; on Arm, -e ipi\n"
	"  System calls            -e raw_syscalls, or -e syscalls\n"
	"  Block I/O               -e block_rq_issue -e block_rq_requeue -e block_rq_complete\n"
	"  Kernel functions        -p function_graph\n"
	"  Spans                   --annotations, or trace_marker's B| and E| lines\n"
	"  Python functions        --python\n"
	"  Hottest functions       --sample HZ\n"
	"  Counters                --counter, --sys, annotations or scriptlets\n"
	"  Flame graph (--html)    --sample HZ, -T, --func-stack, or any calls\n";

static size_t screen_lines(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= PROMPT_LINES)
		return USUAL_SCREEN_LINES;
	return size.ws_row - PROMPT_LINES;
}

struct print_job {
	const struct summary_args *args;
	const struct summary *summary;
};

static struct error *write_tables(void *context, int fd, const char *name)
{
	const struct print_job *job = context;
	struct text_output output = text_output_to(fd);
	size_t rows = job->args->rows;

	(void)name;
	if (job->args->json)
		return summary_write_json(job->summary, rows ?: SIZE_MAX, &output);
	if (job->args->csv)
		return summary_write_csv(job->summary, rows ?: SIZE_MAX, &output);
	return summary_write_text(job->summary, rows, screen_lines(), &output);
}

static struct error *print(const struct summary_args *args, const struct summary *summary,
			   const struct inputs *inputs, const struct notifier *notifier)
{
	struct print_job job = { args, summary };
	auto_buf struct buf html = { 0 };

	if (args->page)
		summary_put_page(summary, args->rows ?: USUAL_PAGE_ROWS, &html);
	return write_page_and_text(args->page, inputs, notifier, &html,
				   (struct result_writer){ write_tables, &job });
}

static void put_explain_for_file(const void *context, const char *path, struct buf *out)
{
	const struct input_args *all = context;
	struct input_args one = *all;

	array_for_each(file, &all->files) {
		if (strcmp(trace_name_of_path(file->path), path))
			continue;
		one.files.items = file;
		one.files.count = 1;
	}
	buf_puts(out, "flyrec explain");
	input_args_spell_timeline(&one, out);
}

static struct error *check_args(const struct summary_args *args)
{
	TRY(check_one_output(args->page, args->json + args->csv, "--json, --csv"));
	if (args->csv && args->tree.is_wanted)
		return error_new(ERR_USAGE, "--csv has no call trees; use --json");
	return NULL;
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct summary_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	__attribute__((cleanup(inputs_close))) struct inputs inputs = { .reads_every_cpu = true };
	auto_buf struct buf report = { 0 };
	auto_buf struct buf explain = { 0 };
	scoped(summary) struct summary *summary = NULL;
	struct progress_meter meter;

	(void)operands;
	(void)status;
	TRY(check_args(args));
	TRY(occupy_standard_descriptors());
	TRY(inputs_open(&inputs, &args->input, &notifier));
	TRY(inputs_need_events(&inputs, &notifier));
	inputs.progress = progress_meter_start(&meter, "summary");
	TRY(inputs_merge(&inputs, &args->input, false));
	buf_puts(&report, "flyrec report");
	input_args_spell_timeline(&args->input, &report);
	buf_puts(&explain, "flyrec explain");
	input_args_spell_timeline(&args->input, &explain);

	struct summary_options choices = {
		.cpus = cpu_set_count(&args->input.cpus) ? &args->input.cpus : NULL,
		.wants_pictures = args->page,
		.report_command = buf_string(&report),
		.notifier = &notifier,
		.tree = args->tree,
		.explain_command = buf_string(&explain),
		.put_explain_for_file = put_explain_for_file,
		.context = &args->input,
		.task = args->task,
		.sort_by = args->sort_by,
	};

	TRY(buf_check(&report));
	TRY(buf_check(&explain));
	TRY(summary_make(&inputs.scan, &choices, &summary));
	progress_meter_end();
	TRY(print(args, summary, &inputs, &notifier));
	return inputs_check_whole(&inputs);
}

static struct error *add_operand(const char *text, void *args)
{
	return input_args_add_file(&((struct summary_args *)args)->input, text);
}

static void release(void *args)
{
	input_args_release(&((struct summary_args *)args)->input);
}

const struct cli_command cmd_summary = {
	.name = "summary",
	.summary = "say what was slow in a trace, and why",
	.operands = "[FILE]...",
	.groups =
		(const struct cli_group[]){
			{ "How to print", options },
			{ "What to read", input_options, FIELD(input) },
			{ "Time", input_time_options, FIELD(input) },
			{ 0 },
		},
	.epilogue = parts,
	.args_size = sizeof(struct summary_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
