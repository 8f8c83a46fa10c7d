// SPDX-License-Identifier: MIT
#include "process/temp-files.h"

#include <signal.h>

static struct temp_watch temp_watch;
static struct table_directory *_Atomic watched_tables;

void watch_table_temp_files(struct table_directory *directory)
{
	watched_tables = directory;
}

static void drop_temp_and_end(int number)
{
	struct output_file *output = temp_watch.output, *second = temp_watch.second;
	struct table_directory *tables = watched_tables;

	if (tables)
		table_directory_drop_temp_files(tables);
	if (output)
		output_file_drop_temp(output);
	if (second)
		output_file_drop_temp(second);
	raise(number);
}

struct temp_watch *watch_temp_files(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
	struct sigaction action = { .sa_handler = drop_temp_and_end, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	/* Past `ulimit -f`, the write then fails with a message. */
	signal(SIGXFSZ, SIG_IGN);
	return &temp_watch;
}

struct rewrite_target prepare_rewrite(const struct file_args *args, const struct notifier *notifier)
{
	return (struct rewrite_target){ args->path, args->format, args->owner, notifier,
					watch_temp_files() };
}
