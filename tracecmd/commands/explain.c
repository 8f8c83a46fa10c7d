// SPDX-License-Identifier: MIT
/* flyrec explain: why one span, task or spike took as long as it did. */
#include "output/explain/explain.h"

#include "base/strmap.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "commands/commands.h"
#include "process/result-file.h"

struct explain_args {
	struct input_args input;
	const char *span, *task;
	bool json;
	const char *page;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct explain_args, name)

static const struct cli_option subject_options[] = {
	{ 0, "span", &cli_string, FIELD(span), "SPAN",
	  "the slowest span, Python call, system call or function of that name" },
	{ 0, "task", &cli_string, FIELD(task), "NAME|PID", "a thread or a process" },
	{ 0, "from", &cli_string, FIELD(input.from), "TIME", "only from this timestamp" },
	{ 0, "to", &cli_string, FIELD(input.to), "TIME", "only until this timestamp" },
	{ 'i', NULL, CLI_ACTION(CLI_VALUE, input_args_parse_file), FIELD(input), "FILE",
	  "read FILE (trace.dat)" },
	{ 0 },
};

static const struct cli_option output_options[] = {
	{ 0, "json", &cli_flag, FIELD(json), NULL, "print it as JSON" },
	{ 0, "html", &cli_string, FIELD(page), "FILE", "also draw the path on a page in FILE" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static const char epilogue[] =
	"With neither --span nor --task, it explains a flight recorder's trigger, a latency\n"
	"tracer's worst case, or else the recorded command:\n"
	"  flyrec record ./app && flyrec explain\n";

/* The traces are read several times, and each reading meets the same damage. */
struct new_messages {
	struct notifier next;
	struct strmap said;
	struct arena texts;
};

static void say_if_new(void *context, enum notice_level level, const char *message)
{
	struct new_messages *messages = context;
	size_t len = strlen(message);

	if (strmap_get(&messages->said, message, len))
		return;

	char *copy = arena_string(&messages->texts, message, len);

	/* With no memory, it is only said again. */
	if (copy)
		error_free(strmap_add(&messages->said, copy, len, copy));
	notify(&messages->next, level, "%s", message);
}

static void new_messages_release(struct new_messages *messages)
{
	strmap_release(&messages->said);
	arena_release(&messages->texts);
}

static struct error *print(const struct explain_args *args, const struct explanation *explanation,
			   const struct inputs *inputs, const struct notifier *notifier)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf html = { 0 };

	if (args->page)
		explanation_put_page(explanation, &html);
	if (args->json)
		explanation_put_json(explanation, &text);
	else
		explanation_put_text(explanation, &text);
	return write_page_and_text(args->page, inputs, notifier, &html,
				   (struct result_writer){ write_buffer, &text });
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct explain_args *args = argument;
	__attribute__((cleanup(new_messages_release))) struct new_messages messages = {
		stderr_notifier(&args->verbosity)
	};
	struct notifier notifier = { say_if_new, &messages };
	__attribute__((cleanup(inputs_close))) struct inputs inputs = { 0 };
	auto_buf struct buf spelling = { 0 };
	scoped(explanation) struct explanation *explanation = NULL;
	struct explain_options options = { args->span, args->task, .align = args->input.align };
	struct window_words window = { args->input.from, args->input.to, "--from", "--to" };
	struct progress_meter meter;

	(void)operands;
	(void)status;
	TRY(check_one_output(args->page, args->json, "--json"));
	TRY(occupy_standard_descriptors());
	TRY(inputs_open(&inputs, &args->input, &notifier));
	if (args->span || args->task || window.from || window.to)
		TRY(inputs_need_events(&inputs, &notifier));
	TRY(parse_window(&window, &inputs.traces.items[0]->correction, false, &options.window));
	input_args_spell_timeline(&args->input, &spelling);
	options.input_options = buf_string(&spelling);
	TRY(buf_check(&spelling));
	options.progress = progress_meter_start(&meter, "explain");

	struct error *err =
		explanation_make(inputs.traces.items, inputs.traces.count, &options, &explanation);

	progress_meter_end();
	TRY(err);
	TRY(print(args, explanation, &inputs, &notifier));
	return inputs_check_whole(&inputs);
}

static struct error *add_operand(const char *text, void *args)
{
	return input_args_add_file(&((struct explain_args *)args)->input, text);
}

static void release(void *args)
{
	input_args_release(&((struct explain_args *)args)->input);
}

const struct cli_command cmd_explain = {
	.name = "explain",
	.summary = "name the cause of a slow span, task or latency spike",
	.operands = "[FILE]...",
	.groups =
		(const struct cli_group[]){
			{ "What to explain", subject_options },
			{ "How to print", output_options },
			{ "Time", input_time_options, FIELD(input) },
			{ 0 },
		},
	.epilogue = epilogue,
	.args_size = sizeof(struct explain_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
