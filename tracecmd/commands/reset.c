// SPDX-License-Identifier: MIT
/* flyrec reset: turn tracing off, and discard its setup and its events. */
#include "kernel/reset.h"
#include "commands/commands.h"
#include "commands/control.h"
#include "kernel/attachments.h"
#include "kernel/kept-events.h"

/* A -B, -a or -t, with the -b and -d that follow it. */
struct clause {
	const char *name; /* "" for the top buffer, NULL for all instances */
	uint64_t size;
	bool remove;
};

struct reset_args {
	struct buffer_choice buffers;
	ARRAY(struct clause) clauses;
	unsigned int kept_kinds;
};

static struct error *add_clause(struct reset_args *args, const char *name)
{
	struct clause *clause = array_push(&args->clauses);

	if (!clause)
		return error_nomem();
	clause->name = name;
	return NULL;
}

static struct error *choose_instance(const char *name, void *context)
{
	struct reset_args *args = context;

	TRY(cli_instance.parse(name, &args->buffers));
	return add_clause(args, name);
}

static struct error *choose_all(const char *text, void *context)
{
	struct reset_args *args = context;

	(void)text;
	args->buffers.all_instances = true;
	return add_clause(args, NULL);
}

static struct error *choose_top(const char *text, void *context)
{
	struct reset_args *args = context;

	(void)text;
	args->buffers.top = true;
	return add_clause(args, "");
}

static struct error *set_size(const char *text, void *context)
{
	struct reset_args *args = context;
	uint64_t size;

	TRY(cli_kibibytes.parse(text, &size));
	if (size < KiB || size > 1024 * GiB)
		return error_new(ERR_USAGE, "'%s' is not from 1 KiB to 1 TiB", text);
	if (!args->clauses.count)
		TRY(choose_top(NULL, args));
	args->clauses.items[args->clauses.count - 1].size = size;
	return NULL;
}

static struct error *set_remove(const char *text, void *context)
{
	struct reset_args *args = context;
	struct clause *last =
		args->clauses.count ? &args->clauses.items[args->clauses.count - 1] : NULL;

	(void)text;
	if (!last || (last->name && !*last->name))
		return error_new(ERR_USAGE,
				 "the top buffer cannot be removed; put -d after -B NAME or -a");
	last->remove = true;
	return NULL;
}

static struct error *keep_kind(const char *text, void *context)
{
	static const struct {
		const char *name;
		enum dynamic_kind kind;
	} kinds[] = {
		{ "kprobe", DYNAMIC_KPROBE }, { "kretprobe", DYNAMIC_KRETPROBE },
		{ "uprobe", DYNAMIC_UPROBE }, { "uretprobe", DYNAMIC_URETPROBE },
		{ "eprobe", DYNAMIC_EPROBE }, { "synth", DYNAMIC_SYNTHETIC },
		{ "all", DYNAMIC_ALL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcasecmp(text, kinds[i].name) != 0)
			continue;
		((struct reset_args *)context)->kept_kinds |= kinds[i].kind;
		return NULL;
	}
	return error_new(ERR_USAGE,
			 "'%s' is not a kind of dynamic event; use kprobe, kretprobe, uprobe, "
			 "uretprobe, eprobe, synth or all",
			 text);
}

static const struct cli_option options[] = {
	{ 'B', NULL, CLI_ACTION(CLI_VALUE, choose_instance), 0, "NAME",
	  "this instance, not the top buffer; may be repeated" },
	{ 'a', NULL, CLI_ACTION(CLI_NO_VALUE, choose_all), 0, NULL,
	  "every instance, not the top buffer" },
	{ 't', NULL, CLI_ACTION(CLI_NO_VALUE, choose_top), 0, NULL,
	  "the top buffer as well, with -B or -a" },
	{ 'b', NULL, CLI_ACTION(CLI_VALUE, set_size), 0, "SIZE",
	  "resize what was chosen last, for each CPU (KiB if bare)" },
	{ 'd', NULL, CLI_ACTION(CLI_NO_VALUE, set_remove), 0, NULL,
	  "remove the instances that were chosen last" },
	{ 'k', NULL, CLI_ACTION(CLI_VALUE, keep_kind), 0, "KIND",
	  "keep dynamic events of this kind, such as kprobe, synth or all" },
	{ 0 },
};

static struct reset_target plan(const struct reset_args *args, struct instance *instance)
{
	struct reset_target target = { instance };

	array_for_each(clause, &args->clauses) {
		if (clause->name ? strcmp(clause->name, instance->name) != 0 : !*instance->name)
			continue;
		target.remove |= clause->remove;
		if (clause->size)
			target.size = clause->size;
	}
	return target;
}

static struct error *run(void *context, char **operands, int *status)
{
	auto_control struct control control = CONTROL_CLOSED;
	struct reset_args *args = context;

	(void)operands;
	(void)status;
	TRY(control_open_present(&control, &args->buffers));
	TRY(control_spare_killed(&control, &args->buffers));

	size_t count = control.buffers.list.count;
	auto_free struct reset_target *targets = calloc(MAX(count, 1), sizeof(*targets));

	if (!targets)
		return error_nomem();
	for (size_t i = 0; i < count; i++)
		targets[i] = plan(args, &control.buffers.list.items[i]);
	TRY(reset_buffers(&control.tracing, targets, count, args->kept_kinds));
	return args->buffers.all_instances ? kept_events_discard(&control.notifier) : NULL;
}

static void release(void *context)
{
	struct reset_args *args = context;

	buffer_choice_release(&args->buffers);
	free(args->clauses.items);
}

const struct cli_command cmd_reset = {
	.name = "reset",
	.summary = "turn tracing off, and discard its setup and its events",
	.operands = "",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct reset_args),
	.operand = control_refuse_operand,
	.run = run,
	.release = release,
};
