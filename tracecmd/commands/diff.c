// SPDX-License-Identifier: MIT
/* flyrec diff: say what changed between two runs, and fail on a regression. */
#include "output/diff/diff.h"

#include <math.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "commands/commands.h"
#include "process/result-file.h"

#define EXIT_REGRESSION 3
#define USUAL_PAGE_ROWS 200

struct threshold {
	bool is_given, has_percent_sign;
	double number;
};

struct diff_args {
	struct input_args input;
	struct diff_options diff;
	struct threshold threshold;
	bool json;
	const char *page;
	size_t rows; /* 0 if not chosen */
	struct verbosity verbosity;
};

static struct error *parse_threshold(const char *text, void *field)
{
	const char *digits = text + strspn(text, " +");
	char *end;
	double number = strtod(digits, &end);
	bool is_decimal = end > digits && end == digits + strspn(digits, "0123456789.");
	const char *sign = end + strspn(end, " "), *rest = sign + (*sign == '%');

	if (!is_decimal || !isfinite(number) || rest[strspn(rest, " ")])
		return error_new(ERR_USAGE, "'%s' is not a percentage, such as 20%%", text);
	*(struct threshold *)field = (struct threshold){ true, *sign == '%', number };
	return NULL;
}

/* Nobody means 0.2% by 0.2, since no two runs are that alike. */
static double threshold_as_fraction(struct threshold threshold)
{
	return threshold.has_percent_sign || threshold.number >= 1 ? threshold.number / 100
								   : threshold.number;
}

static struct error *parse_figures(const char *text, void *field)
{
	return diff_parse_figures(text, field);
}

static struct error *parse_min_change(const char *text, void *field)
{
	uint64_t ns;

	TRY(parse_time(text, NSEC_PER_MSEC, &ns));
	*(uint64_t *)field = MAX(ns, 1);
	return NULL;
}

#define FIELD(name) offsetof(struct diff_args, name)

static const struct cli_option compare_options[] = {
	{ 0, "fail-above", CLI_ACTION(CLI_VALUE, parse_threshold), FIELD(threshold), "PERCENT",
	  "exit with status 3 if a row is worse by more than this" },
	{ 0, "only", &cli_strings, FIELD(diff.only), "ROWS",
	  "compare only TABLE, NAME or TABLE:NAME; repeat for more" },
	{ 0, "ignore", &cli_strings, FIELD(diff.ignore), "ROWS", "leave these rows out" },
	{ 0, "by", CLI_ACTION(CLI_VALUE, parse_figures), FIELD(diff.by), "FIGURES",
	  "judge these, such as p99,max, with no allowance for noise" },
	{ 0, "min-change", CLI_ACTION(CLI_VALUE, parse_min_change), FIELD(diff.min_change), "TIME",
	  "the least change in a row's time that counts" },
	{ 0, "force", &cli_flag, FIELD(diff.force), NULL,
	  "judge even if events were lost, or other events were recorded" },
	{ 0 },
};

static const struct cli_option print_options[] = {
	{ 0, "json", &cli_flag, FIELD(json), NULL, "print every figure of both runs as JSON" },
	{ 0, "html", &cli_string, FIELD(page), "FILE", "also write a page to FILE" },
	{ 0, "rows", &cli_rows, FIELD(rows), "N|all",
	  "so many rows of every table, changed or not" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static const char examples[] =
	"Examples:\n"
	"  flyrec diff old.dat new.dat\n"
	"  flyrec diff old.dat new.dat --fail-above 20% --only spans:request\n"
	"  flyrec diff old.dat new.dat --fail-above 50% --only wakeups:cyclictest --by max\n";

/* One of the two traces. */
struct run {
	struct input_args args;
	struct inputs inputs;
	struct summary_options options;
	struct summary *summary;
	struct error *failure;
};

struct runs {
	struct run sides[SIDE_COUNT];
	struct inputs both; /* borrows their traces, to keep a page from replacing either */
};

static void runs_release(struct runs *runs)
{
	for (struct run *run = runs->sides; run < runs->sides + SIDE_COUNT; run++) {
		summary_free(run->summary);
		inputs_close(&run->inputs);
		input_args_release(&run->args);
	}
	free((void *)runs->both.traces.items);
}

static struct error *open_run(struct runs *runs, enum side side, const struct input_args *args,
			      const struct notifier *notifier)
{
	struct run *run = &runs->sides[side];

	TRY(input_args_pick(args, side, &run->args));
	run->inputs.reads_every_cpu = true;
	TRY(inputs_open(&run->inputs, &run->args, notifier));
	TRY(inputs_need_events(&run->inputs, notifier));
	array_for_each(trace, &run->inputs.traces)
		TRY(array_append(&runs->both.traces, *trace));
	run->options = (struct summary_options){
		.cpus = cpu_set_count(&args->cpus) ? &args->cpus : NULL,
		.report_command = "flyrec report",
		.notifier = notifier,
	};
	return error_wrap(inputs_merge(&run->inputs, &run->args, false), "%s",
			  run->args.files.items->path);
}

static void *summarize(void *argument)
{
	struct run *run = argument;

	run->failure = summary_make(&run->inputs.scan, &run->options, &run->summary);
	return NULL;
}

static struct error *summarize_both(struct run *before, struct run *after)
{
	pthread_t thread;
	int failure = pthread_create(&thread, NULL, summarize, before);

	if (failure)
		return error_os(failure, "start a thread");
	summarize(after);
	pthread_join(thread, NULL);
	progress_meter_end();
	return error_first(before->failure, after->failure);
}

static struct error *write_escaped(void *text, int fd, const char *name)
{
	struct text_output output = text_output_to(fd);

	(void)name;
	return text_output_flush(&output, text);
}

static struct error *print(const struct diff_args *args, const struct diff *diff,
			   const struct inputs *inputs, const struct notifier *notifier)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf html = { 0 };

	if (args->page)
		diff_put_page(diff, args->rows ?: USUAL_PAGE_ROWS, &html);
	if (args->json)
		diff_put_json(diff, args->rows ?: SIZE_MAX, &text);
	else
		diff_put_text(diff, args->rows, &text);
	return write_page_and_text(
		args->page, inputs, notifier, &html,
		(struct result_writer){ args->json ? write_buffer : write_escaped, &text });
}

/* The reason goes to stderr too, unless the text has just shown it on the same terminal. */
static struct error *apply_gate(const struct diff_args *args, const struct diff *diff, int *status)
{
	enum gate_result result = diff_gate_result(diff);
	auto_buf struct buf reason = { 0 };

	if (result == GATE_NONE || result == GATE_PASSED)
		return NULL;
	*status = result == GATE_FAILED ? EXIT_REGRESSION : EXIT_FAILURE;
	if (!args->json && !page_takes_output(args->page) && isatty(STDOUT_FILENO))
		return NULL;
	diff_put_gate_result(diff, &reason);
	print_message(buf_string(&reason));
	return buf_check(&reason);
}

static struct error *check_args(const struct diff_args *args)
{
	if (args->input.files.count != SIDE_COUNT)
		return error_new(ERR_USAGE,
				 "diff takes two traces, not %zu: flyrec diff BEFORE AFTER",
				 args->input.files.count);
	return check_one_output(args->page, args->json, "--json");
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct diff_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	__attribute__((cleanup(runs_release))) struct runs runs = { 0 };
	struct run *before = &runs.sides[BEFORE], *after = &runs.sides[AFTER];
	scoped(diff) struct diff *diff = NULL;
	struct progress_meter meter;

	(void)operands;
	TRY(check_args(args));
	TRY(occupy_standard_descriptors());
	args->diff.has_gate = args->threshold.is_given;
	args->diff.fail_above = threshold_as_fraction(args->threshold);
	after->inputs.progress = progress_meter_start(&meter, "diff");
	TRY(open_run(&runs, BEFORE, &args->input, &notifier));
	TRY(open_run(&runs, AFTER, &args->input, &notifier));
	TRY(summarize_both(before, after));
	TRY(diff_make(before->summary, after->summary, &args->diff, &diff));
	TRY(print(args, diff, &runs.both, &notifier));
	TRY(inputs_check_whole(&runs.both));
	return apply_gate(args, diff, status);
}

static struct error *add_operand(const char *text, void *argument)
{
	struct diff_args *args = argument;

	/* The shell makes two words of an unquoted "20 %". */
	if (!strcmp(text, "%") && args->threshold.is_given && !args->threshold.has_percent_sign) {
		args->threshold.has_percent_sign = true;
		return NULL;
	}
	return input_args_add_file(&args->input, text);
}

static void release(void *argument)
{
	struct diff_args *args = argument;

	input_args_release(&args->input);
	free((void *)args->diff.only.list.items);
	free((void *)args->diff.ignore.list.items);
}

const struct cli_command cmd_diff = {
	.name = "diff",
	.summary = "say what changed between two runs",
	.operands = "BEFORE AFTER",
	.groups =
		(const struct cli_group[]){
			{ "What to compare", compare_options },
			{ "How to print", print_options },
			{ "What to read", input_options, FIELD(input) },
			{ "Time", input_time_options, FIELD(input) },
			{ 0 },
		},
	.epilogue = examples,
	.args_size = sizeof(struct diff_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
