// SPDX-License-Identifier: MIT
/* flyrec query: ask a trace anything, in SQL. */
#include "output/query/query.h"

#include <fcntl.h>

#include "base/io.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "format/file-input.h"
#include "process/result-file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct query_args {
	struct input_args input;
	ARRAY(const char *) operands;
	const char *sql_path;
	bool json, csv, lists_tables;
	struct verbosity verbosity;
};

#define FIELD(name) offsetof(struct query_args, name)

static const struct cli_option options[] = {
	{ 'f', "file", &cli_string, FIELD(sql_path), "FILE",
	  "read the SQL from FILE; - is standard input" },
	{ 0, "tables", &cli_flag, FIELD(lists_tables), NULL, "list the tables and their columns" },
	{ 0, "csv", &cli_flag, FIELD(csv), NULL, "print the rows as CSV" },
	{ 0, "json", &cli_flag, FIELD(json), NULL, "print the rows as JSON" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static const char epilogue[] =
	"The SQL is SQLite's, and times are in nanoseconds. Each event has a table, with ts, cpu, pid,\n"
	"tgid, comm and its fields. There are also thread_state, slice, task, counter, sample and loss.\n"
	"An event's pid is the running task's: the task that sched_wakeup wakes is its field_pid.\n"
	"More functions: median(X), percentile(X, 99), histogram(X), symbol(ADDRESS).\n"
	"\n"
	"  flyrec query \"select comm, sum(dur) from thread_state where state = 'running' group by 1\"\n";

/* SQL names no file, and it has spaces where a mistyped name of a trace is likely to have none. */
static const char *find_sql_operand(const struct query_args *args)
{
	const char *first = NULL;

	array_for_each(operand, &args->operands) {
		if (!access(*operand, F_OK))
			continue;
		if (strpbrk(*operand, " \t\n"))
			return *operand;
		first = first ?: *operand;
	}
	return first;
}

/* Sets *@sql to the operand that is the SQL, if there is one. The others are traces. */
static struct error *sort_operands(struct query_args *args, const char **sql)
{
	bool wants_sql = !args->sql_path && !args->lists_tables;

	*sql = wants_sql ? find_sql_operand(args) : NULL;
	array_for_each(operand, &args->operands)
		if (*operand != *sql)
			TRY(input_args_add_file(&args->input, *operand));
	if (*sql && !strcmp(*sql, "-"))
		args->sql_path = take_ptr(sql);
	if (wants_sql && !*sql && !args->sql_path && !isatty(STDIN_FILENO))
		args->sql_path = "-";
	return NULL;
}

static struct error *read_sql(const struct query_args *args, struct buf *text)
{
	if (strcmp(args->sql_path, "-"))
		return read_file(AT_FDCWD, args->sql_path, text);
	array_for_each(file, &args->input.files)
		if (path_is_standard_input(file->path))
			return error_new(
				ERR_USAGE,
				"the SQL and a trace cannot both come from standard input");
	return error_wrap(read_rest(STDIN_FILENO, text), "standard input");
}

/* *@sql stays NULL for --tables, and may point into @text. */
static struct error *find_sql(struct query_args *args, struct buf *text, const char **sql)
{
	if (args->json && args->csv)
		return error_new(ERR_USAGE,
				 "--json and --csv each take standard output; choose one");
	if (args->lists_tables && args->sql_path)
		return error_new(ERR_USAGE, "--tables runs no SQL; leave out either it or --file");
	TRY(sort_operands(args, sql));
	if (args->sql_path) {
		TRY(read_sql(args, text));
		*sql = buf_string(text);
		TRY(buf_check(text));
		if (strlen(*sql) != text->len)
			return error_new(ERR_USAGE, "the SQL in %s is not text in UTF-8",
					 strcmp(args->sql_path, "-") ? args->sql_path
								     : "standard input");
	}
	if (!args->lists_tables && (!*sql || !**sql))
		return error_new(
			ERR_USAGE,
			"no SQL was given; give it as an argument or with -f FILE, or see --tables");
	if (*sql && !strncmp(*sql, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		*sql += strlen(BYTE_ORDER_MARK);
	return NULL;
}

struct query_job {
	struct query_request request;
	const char *sql; /* NULL to list the tables */
};

static struct error *print_answer(void *context, int fd, const char *name)
{
	struct query_job *job = context;

	(void)name;
	job->request.output = text_output_to(fd);
#ifdef HAVE_SQLITE
	return job->sql ? query_run(&job->request, job->sql) : query_list_tables(&job->request);
#else
	return error_new(
		ERR_UNSUPPORTED,
		"this flyrec was built without SQLite; install libsqlite3-dev, and build it again");
#endif
}

/* Ctrl-C needs no handler, since the temporary files have no names. */
static struct error *run(void *argument, char **operands, int *status)
{
	struct query_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	__attribute__((cleanup(inputs_close))) struct inputs inputs = { 0 };
	scoped(tables) struct tables *tables = NULL;
	auto_buf struct buf text = { 0 };
	struct query_job job = { 0 };

	(void)operands;
	(void)status;
	TRY(occupy_standard_descriptors());
	TRY(find_sql(args, &text, &job.sql));
	TRY(inputs_open(&inputs, &args->input, &notifier));
	TRY(inputs_need_events(&inputs, &notifier));
	TRY(inputs_make_tables(&inputs, &args->input, &tables));
	job.request = (struct query_request){
		.tables = tables,
		.traces = inputs.traces.items,
		.trace_count = inputs.traces.count,
		.format = args->json  ? QUERY_JSON
			  : args->csv ? QUERY_CSV
				      : QUERY_TABLE,
		.notifier = &notifier,
	};
	return write_result(NULL, &inputs, &notifier, (struct result_writer){ print_answer, &job });
}

static struct error *add_operand(const char *text, void *args)
{
	return array_append(&((struct query_args *)args)->operands, text);
}

static void release(void *argument)
{
	struct query_args *args = argument;

	input_args_release(&args->input);
	free((void *)args->operands.items);
}

const struct cli_command cmd_query = {
	.name = "query",
	.summary = "ask a trace anything, in SQL",
	.operands = "SQL [FILE]...",
	.groups =
		(const struct cli_group[]){
			{ "What to ask, and how to print", options },
			{ "What to read", input_options, FIELD(input) },
			{ "Time", input_time_options, FIELD(input) },
			{ 0 },
		},
	.epilogue = epilogue,
	.args_size = sizeof(struct query_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
