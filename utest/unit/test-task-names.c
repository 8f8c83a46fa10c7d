// SPDX-License-Identifier: MIT
/* Which task names reach the metadata, and at what cost. */
#include <stdio.h>

#include "format/recent-names.h"
#include "session/task-names.h"
#include "unit.h"

#define auto_task_names __attribute__((cleanup(task_names_release)))

static const char *published(struct task_names *names, enum names_moment moment,
			     struct metadata *metadata)
{
	CHECK_OK(task_names_publish(names, moment, metadata, &(bool){ false }));
	return buf_string(&metadata->cmdlines);
}

static void watch_name(struct task_names *names, pid_t pid, const char *name)
{
	CHECK_OK(task_table_name(&names->table, pid, 0, name, strlen(name)));
}

TEST(a_running_file_names_followed_tasks_and_a_finished_one_only_needed_ones)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	watch_name(&names, 1, "secret");
	watch_name(&names, 2, "waker");
	watch_name(&names, 3, "command");
	watch_name(&names, 4, "child");
	watch_name(&names, 5, "grandchild");
	CHECK_OK(task_table_follow(&names.table, 3));
	CHECK_OK(task_table_born(&names.table, 5, 4, false));
	CHECK_OK(task_table_born(&names.table, 4, 3, false));
	CHECK_TEXT(published(&names, NAMES_AT_CHECKPOINT, &metadata),
		   "3 command\n4 child\n5 grandchild\n");
	CHECK_OK(task_names_need(&names, (struct pid_mention[]){ { 2 }, { 5 }, { 99 } }, 3));
	CHECK_TEXT(published(&names, NAMES_AT_CHECKPOINT, &metadata),
		   "2 waker\n3 command\n4 child\n5 grandchild\n");
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata), "2 waker\n5 grandchild\n");
	names.has_unseen_events = true;
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata),
		   "2 waker\n3 command\n4 child\n5 grandchild\n");
}

TEST(the_kernels_name_beats_a_sources_and_a_chosen_one_beats_both)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	watch_name(&names, 1, "kernel");
	CHECK_OK(task_names_add(&names, (struct task_sighting){ 1, .name = "source" }));
	CHECK_OK(task_names_add(&names, (struct task_sighting){ 2, .name = " " }));
	CHECK_OK(task_names_choose(&names, (struct task_sighting){ 3, .name = "chosen" }));
	watch_name(&names, 3, "kernel");
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata), "1 kernel\n2 ?\n3 chosen\n");
}

static const char *option_text(const struct metadata *metadata, enum trace_id id)
{
	const struct trace_option *option = metadata_option(metadata, id);

	return option ? option->data : "";
}

/* As the side instance tells of it. @creator is 0 for a new process. */
static void watch_birth(struct task_names *names, pid_t pid, uint64_t ts, pid_t creator,
			const char *name)
{
	CHECK_OK(task_table_renew(&names->table, pid, ts));
	CHECK_OK(task_table_born(&names->table, pid, creator ?: 1, creator));
	CHECK_OK(task_table_name(&names->table, pid, ts, name, strlen(name)));
}

static void mention(struct task_names *names, pid_t pid, uint64_t ts)
{
	CHECK_OK(task_table_need(&names->table, (struct pid_mention){ pid, ts, ts }));
}

TEST(only_the_tasks_of_a_reused_pid_that_events_mention_are_stored)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	watch_birth(&names, 2, 50, 0, "server");
	watch_birth(&names, 7, 100, 0, "secret");
	watch_birth(&names, 7, 200, 2, "first");
	watch_birth(&names, 7, 300, 0, "secret");
	/* An event may be read before the birth of its task, or long after. */
	mention(&names, 7, 450);
	watch_birth(&names, 7, 400, 0, "second");
	watch_birth(&names, 7, 500, 0, "secret");
	mention(&names, 7, 250);
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata), "7 second\n");
	CHECK_TEXT(option_text(&metadata, ID_TASK_PROCESSES), "7 7\n");
	CHECK_TEXT(option_text(&metadata, ID_EARLIER_TASKS), "7 300 2 first\n");
}

TEST(a_birth_may_be_told_twice_and_after_the_renaming_that_follows_it)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	names.follows_all = true;
	watch_birth(&names, 7, 100, 0, "first");
	CHECK_OK(task_table_name(&names.table, 7, 210, "second", 6));
	watch_birth(&names, 7, 200, 0, "shell");
	watch_birth(&names, 8, 220, 7, "second");
	CHECK_OK(task_table_name(&names.table, 8, 230, "thread", 6));
	CHECK_OK(task_names_renew(&names, 7, 99));
	CHECK_OK(task_names_renew(&names, 7, 199));
	CHECK_OK(task_names_renew(&names, 8, 219));
	CHECK_TEXT(published(&names, NAMES_FOR_COPY, &metadata), "7 second\n8 thread\n");
	CHECK_TEXT(option_text(&metadata, ID_TASK_PROCESSES), "7 7\n8 7\n");
	CHECK_TEXT(option_text(&metadata, ID_EARLIER_TASKS), "7 199 7 first\n");
}

TEST(a_renaming_counts_though_another_cpus_clock_puts_it_before_the_birth)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	names.follows_all = true;
	CHECK_OK(task_table_name(&names.table, 7, 95, "seven", sizeof("seven")));
	watch_birth(&names, 7, 100, 0, "parent");
	watch_birth(&names, 8, 200, 0, "parent");
	CHECK_OK(task_table_name(&names.table, 8, 195, "eight", sizeof("eight")));
	mention(&names, 7, 96);
	mention(&names, 8, 196);
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata), "7 seven\n8 eight\n");
}

TEST(a_source_alone_tells_a_reused_id_by_its_process)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	CHECK_OK(task_names_add(&names, (struct task_sighting){ 7, 2, 100, "first" }));
	CHECK_OK(task_names_add(&names, (struct task_sighting){ 7, 3, 200, "second" }));
	CHECK_TEXT(published(&names, NAMES_FOR_FINISH, &metadata), "7 second\n");
	CHECK_TEXT(option_text(&metadata, ID_TASK_PROCESSES), "7 3\n");
	CHECK_TEXT(option_text(&metadata, ID_EARLIER_TASKS), "7 200 2 first\n");
}

static bool never_ends(pid_t pid)
{
	return !pid;
}

TEST(checkpoints_and_pruning_bound_what_reused_pids_cost)
{
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };

	names.follows_all = true;
	for (uint64_t i = 0; i < 50100; i++)
		watch_birth(&names, (pid_t)(2 + i % 100), 1 + i, 0, "task");
	published(&names, NAMES_AT_CHECKPOINT, &metadata);

	size_t size = metadata_option(&metadata, ID_EARLIER_TASKS)->size;

	CHECK(size <= 256 * KiB && option_text(&metadata, ID_EARLIER_TASKS)[size - 1] == '\n');
	published(&names, NAMES_FOR_COPY, &metadata);
	CHECK(metadata_option(&metadata, ID_EARLIER_TASKS)->size > 50000 * strlen("2 101 2 task"));
	CHECK_OK(task_table_prune(&names.table, 0, never_ends));
	CHECK_EQ(names.table.earlier_count, 50000);
	watch_birth(&names, 2, 60000, 0, "new");
	CHECK_OK(task_table_prune(&names.table, 0, never_ends));
	published(&names, NAMES_FOR_COPY, &metadata);
	CHECK_TEXT(option_text(&metadata, ID_EARLIER_TASKS), "2 60000 2 task\n");
}

static void check_every_name(struct metadata *metadata, const uint32_t *versions, pid_t most)
{
	auto_buf struct buf list = { 0 };
	size_t lines = 0, named = 0;
	uint32_t version;
	pid_t pid;

	buf_append(&list, metadata->cmdlines.data, metadata->cmdlines.len);
	CHECK_OK(recent_names_merge(metadata_option(metadata, ID_RECENT_NAMES), &list));
	for (char *line = (char *)buf_string(&list); *line; line++, lines++) {
		pid = strtol(line, &line, 10);
		version = strtoul(line + strlen(" task "), &line, 10);
		CHECK_EQ(version, versions[pid]);
	}
	for (pid = 1; pid <= most; pid++)
		named += versions[pid] != 0;
	CHECK_EQ(lines, named);
}

TEST(checkpoints_store_a_multiple_of_what_changed_and_lose_no_name)
{
	const pid_t most = 50000;
	auto_free uint32_t *versions = calloc(most + 1, sizeof(*versions));
	auto_task_names struct task_names names = EMPTY_TASK_NAMES;
	auto_metadata struct metadata metadata = { 0 };
	uint64_t changed = 0, stored = 0;

	names.follows_all = true;
	for (int checkpoint = 0; checkpoint < 1000; checkpoint++) {
		uint32_t edition = metadata.names_edition;

		for (int i = 0; i < (checkpoint ? 20 : 30000); i++) {
			pid_t pid = 1 + unit_random_below(most);
			char name[COMM_SIZE];

			changed += snprintf(name, sizeof(name), "task %u", ++versions[pid]) + 7;
			watch_name(&names, pid, name);
		}
		published(&names, NAMES_AT_CHECKPOINT, &metadata);
		if (metadata.names_edition != edition)
			stored += metadata.cmdlines.len;
		if (checkpoint % 100 == 99)
			check_every_name(&metadata, versions, most);
	}
	CHECK(stored < 9 * changed);
	published(&names, NAMES_FOR_COPY, &metadata);
	CHECK(!metadata_option(&metadata, ID_RECENT_NAMES));
	check_every_name(&metadata, versions, most);
}
