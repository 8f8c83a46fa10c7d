#include "abandon.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>

#include "session/worker.h"

#define HALT_ROUNDS 50
#define HALT_ROUND_US 10000

typedef void entry_visitor(int dir, const char *name, void *context);

/* opendir() would allocate. */
static void visit_numbers(const char *folder, entry_visitor *visit, void *context)
{
	auto_close int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[4096];

	for (ssize_t size; (size = getdents64(dir, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);

			if (entry->d_name[0] != '.')
				visit(dir, entry->d_name, context);
			at += entry->d_reclen;
		}
	}
}

static atomic_uint halted_count;

static void halt(int number)
{
	(void)number;
	halted_count++;
	for (;;)
		pause();
}

static void ask_to_halt(int dir, const char *name, void *count)
{
	pid_t tid = strtol(name, NULL, 10);

	(void)dir;
	if (tid != gettid() && !tgkill(getpid(), tid, WORKER_HALT_SIGNAL))
		++*(unsigned int *)count;
}

void halt_other_threads(void)
{
	struct sigaction action = { .sa_handler = halt };

	sigfillset(&action.sa_mask);
	sigaction(WORKER_HALT_SIGNAL, &action, NULL);
	/* In rounds, since a thread may have been starting another. */
	for (int round = 0; round < HALT_ROUNDS; round++) {
		unsigned int halted = halted_count, asked = 0;

		visit_numbers("/proc/self/task", ask_to_halt, &asked);
		if (asked <= halted)
			return;
		usleep(HALT_ROUND_US);
	}
}

struct descriptor_visit {
	descriptor_visitor *visit;
	const void *context;
};

static void visit_descriptor(int dir, const char *name, void *context)
{
	const struct descriptor_visit *visit = context;
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, name, target, sizeof(target) - 1);

	if (len < 0)
		return;
	target[len] = '\0';
	visit->visit(strtol(name, NULL, 10), target, visit->context);
}

void visit_descriptors(const char *folder, descriptor_visitor *visit, const void *context)
{
	visit_numbers(folder, visit_descriptor, &(struct descriptor_visit){ visit, context });
}
