// SPDX-License-Identifier: MIT
/* flyrec sqlhist: SQL in, a histogram or a synthetic event out. */
#include "kernel/sqlhist/sqlhist.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/words.h"
#include "commands/commands.h"
#include "commands/control.h"

#define USUAL_TRACEFS "/sys/kernel/tracing"
#define BYTE_ORDER_MARK "\uFEFF"

struct sqlhist_args {
	struct sqlhist_request request;
	struct buf sql;
	const char *file;
	const char *copy;
	bool executes;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct sqlhist_args, name)

static const struct cli_option options[] = {
	{ 'e', NULL, &cli_flag, FIELD(executes), NULL, "also perform the commands" },
	{ 'f', NULL, &cli_string, FIELD(file), "FILE", "read the SQL from FILE, or - for stdin" },
	{ 't', NULL, &cli_string, FIELD(copy), "DIR", "read the formats from a copy of tracefs" },
	{ 'B', NULL, &cli_string, FIELD(request.instance), "NAME",
	  "put a histogram in this instance" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static const struct cli_option join_options[] = {
	{ 'n', NULL, &cli_string, FIELD(request.name), "NAME",
	  "the synthetic event's name (Anonymous)" },
	{ 'm', NULL, &cli_string, FIELD(request.on_maximum), "FIELD",
	  "act only when this selected field has a new maximum" },
	{ 'c', NULL, &cli_string, FIELD(request.on_change), "FIELD", "act only when it changes" },
	{ 's', NULL, &cli_flag, FIELD(request.snapshots), NULL,
	  "then take a snapshot, in the place of the event" },
	{ 'T', NULL, &cli_flag, FIELD(request.traces_too), NULL,
	  "then write the event and take a snapshot" },
	{ 'S', NULL, &cli_strings, FIELD(request.saved), "FIELD,...",
	  "then save these fields of the second event" },
	{ 0 },
};

static struct error *check_request(const struct sqlhist_request *request)
{
	const char *name = request->name;

	if (request->on_maximum && request->on_change)
		return error_new(ERR_USAGE, "give -m or -c, not both");
	if (!request->on_maximum && !request->on_change &&
	    (request->snapshots || request->traces_too || request->saved.list.count))
		return error_new(ERR_USAGE, "-s, -T and -S need -m or -c, to say when to act");
	/* The kernel makes an event of one letter, but lets no trigger write it. */
	if (name[word_length(name)] || isdigit(*name) || !name[1])
		return error_new(
			ERR_USAGE,
			"-n: '%s' cannot name an event; use two or more letters, digits or _",
			name);
	return request->instance ? instance_check_name(request->instance) : NULL;
}

/* Reads a little past the limit at most, since the file may have no end. */
static struct error *read_sql(const char *path, struct buf *sql)
{
	auto_close int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC)
					      : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_os(errno, "%s", path);
	for (char *room; sql->len <= MAX_SQL_SIZE && (room = buf_reserve(sql, MAX_SQL_SIZE));) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, MAX_SQL_SIZE));

		if (got <= 0)
			return got ? error_os(errno, "%s", path) : NULL;
		buf_commit(sql, room + got);
	}
	return NULL;
}

static struct error *find_sql(struct sqlhist_args *args)
{
	if (args->file && args->sql.len)
		return error_new(ERR_USAGE, "give the SQL in arguments or with -f, not both");
	if (args->file)
		TRY(read_sql(args->file, &args->sql));

	const char *sql = buf_string(&args->sql);

	TRY(buf_check(&args->sql));
	if (!args->sql.len)
		return error_new(ERR_USAGE, "there is no SQL; try 'SELECT comm FROM sched_waking'");
	if (args->sql.len > MAX_SQL_SIZE || strlen(sql) != args->sql.len)
		return error_new(ERR_USAGE, "the SQL must be text of at most %d KiB",
				 (int)(MAX_SQL_SIZE / KiB));
	args->request.sql = sql + (has_prefix(sql, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	return NULL;
}

static struct error *open_formats(const char *copy, struct control *control)
{
	if (!copy)
		return tracing_open_as_is(&control->tracing, &control->notifier, R_OK);
	control->tracing = (struct tracing){ copy, open(copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
					     .notifier = &control->notifier };
	return control->tracing.dir < 0 ? error_os(errno, "-t: %s", copy) : NULL;
}

/* A signal takes effect once all is set or all is undone, never in between. */
static struct error *execute(const struct sqlhist_plan *plan, const struct notifier *notifier)
{
	struct tracing tracing;
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	struct error *err = tracing_open(&tracing, notifier) ?: sqlhist_apply(plan, &tracing);

	err = error_first(err, tracing_close(&tracing));
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}

static struct error *run(void *arguments, char **operands, int *status)
{
	struct sqlhist_args *args = arguments;
	auto_control struct control control = CONTROL_CLOSED;
	__attribute__((cleanup(sqlhist_plan_release))) struct sqlhist_plan plan = { 0 };
	auto_buf struct buf text = { 0 };

	(void)operands;
	(void)status;
	control.notifier = stderr_notifier(&args->verbosity);
	TRY(check_request(&args->request));
	TRY(find_sql(args));
	TRY(open_formats(args->copy, &control));
	TRY(sqlhist_translate(&args->request, &control.tracing, &plan));
	if (plan.is_join && args->request.instance)
		notify(&control.notifier, NOTICE_WARNING,
		       "-B has no effect with a JOIN: every instance can enable a synthetic event");
	sqlhist_print(&plan, args->copy ? USUAL_TRACEFS : control.tracing.path, &text);
	TRY(control_print(&text));
	return args->executes ? execute(&plan, &control.notifier) : NULL;
}

static void init(void *arguments)
{
	((struct sqlhist_args *)arguments)->request.name = "Anonymous";
}

static struct error *add_sql(const char *text, void *arguments)
{
	buf_add_line(&((struct sqlhist_args *)arguments)->sql, text);
	return NULL;
}

static void release(void *arguments)
{
	struct sqlhist_args *args = arguments;

	buf_release(&args->sql);
	free((void *)args->request.saved.list.items);
}

const struct cli_command cmd_sqlhist = {
	.name = "sqlhist",
	.summary = "make a kernel histogram or a synthetic event from SQL",
	.operands = "[SQL]...",
	.groups =
		(const struct cli_group[]){
			{ "Options", options },
			{ "With a JOIN", join_options },
			{ 0 },
		},
	.args_size = sizeof(struct sqlhist_args),
	.init = init,
	.operand = add_sql,
	.run = run,
	.release = release,
};
