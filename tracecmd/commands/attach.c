// SPDX-License-Identifier: MIT
/* flyrec attach: link a guest's trace to its host's. */
#include "timeline/attach.h"

#include "base/quantity.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "process/temp-files.h"

struct attach_args {
	struct attach_request request;
	struct verbosity verbosity;
};

static struct error *parse_cpus(const char *text, void *field)
{
	int64_t cpus;

	TRY(parse_integer(text, 1, MAX_CPUS, &cpus));
	*(uint32_t *)field = cpus;
	return NULL;
}

static struct error *parse_shift(const char *text, void *field)
{
	static const struct {
		const char *name;
		int64_t min, max;
	} parts[] = {
		{ "the offset", INT64_MIN, INT64_MAX },
		{ "the scale", 1, INT64_MAX },
		{ "the fraction", 0, 63 },
		{ "the time", 0, INT64_MAX },
	};
	struct attach_request *request = field;
	int64_t values[ARRAY_SIZE(parts)] = { 0, 1 };
	auto_free char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return error_nomem();
	for (size_t i = 0; rest && i < ARRAY_SIZE(parts); i++)
		TRY(error_wrap(
			parse_integer(strsep(&rest, ","), parts[i].min, parts[i].max, &values[i]),
			"%s", parts[i].name));
	if (rest)
		return error_new(ERR_USAGE, "'%s' has over four numbers; give one -s for each CPU",
				 text);
	return array_append(&request->shifts, (struct shift_sample){ .offset = values[0],
								     .scaling = values[1],
								     .fraction_bits = values[2],
								     .time = values[3] });
}

/* "$(ls /proc/PID/task)" in quotes is one operand, and pgrep -d, writes commas. */
static struct error *add_pids(struct pid_list *pids, const char *text)
{
	auto_free char *copy = strdup(text);
	int64_t pid;

	if (!copy)
		return error_nomem();
	for (char *rest = copy, *word; (word = strsep(&rest, ", \t\n"));) {
		if (!*word)
			continue;
		TRY(error_advise(parse_integer(word, 1, INT32_MAX, &pid),
				 "after the two files come the pids of the guest's threads"));
		TRY(array_append(pids, (int32_t)pid));
	}
	return NULL;
}

static struct error *add_operand(const char *text, void *argument)
{
	struct attach_request *request = &((struct attach_args *)argument)->request;

	if (request->guest)
		return add_pids(&request->pids, text);
	return cli_string.parse(text, (void *)(request->host ? &request->guest : &request->host));
}

#define FIELD(name) offsetof(struct attach_args, name)

static const struct cli_option options[] = {
	{ 's', NULL, CLI_ACTION(CLI_VALUE, parse_shift), FIELD(request), "OFFSET[,SCALE,BITS,TIME]",
	  "add OFFSET to the guest's TSC; repeat for each CPU" },
	{ 'c', NULL, CLI_ACTION(CLI_VALUE, parse_cpus), FIELD(request.cpus), "CPUS",
	  "the guest has so many CPUs (as many as its file has)" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static struct error *run(void *argument, char **operands, int *status)
{
	struct attach_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);

	(void)operands;
	(void)status;
	if (!args->request.pids.count)
		return error_new(
			ERR_USAGE,
			"name the host's file, the guest's file, and the pids of the host's threads that run the guest");
	args->request.notifier = &notifier;
	args->request.watch = watch_temp_files();
	return attach_guest(&args->request);
}

static void release(void *argument)
{
	struct attach_args *args = argument;

	free(args->request.pids.items);
	free(args->request.shifts.items);
}

const struct cli_command cmd_attach = {
	.name = "attach",
	.summary = "link a KVM guest's trace to its host's",
	.operands = "HOST-FILE GUEST-FILE PID...",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct attach_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
