// SPDX-License-Identifier: MIT
#include "analysis/syscall-names.h"

#include <fnmatch.h>

#include "analysis/uname.h"
#include "base/fingerprint.h"
#include "base/strf.h"
#include "base/words.h"

#define OTHER_NUMBERS UINT64_MAX

/* Each list of tables is in the order of preference. */
static const struct syscall_machine {
	const char *uname; /* for fnmatch(); under linux32, a 64-bit kernel gives the 32-bit name */
	const char *symbols; /* that only its kernels have, for a file with no UNAME */
	const char *of_32_bit_kernel[2], *of_64_bit_kernel[3], *compat[2];
	bool exec_returns_abi;
} machines[] = {
	/* clang-format off */
	{ "@(x86_64|i?86)", "entry_SYSCALL_64 entry_INT80_32 native_load_idt x86_pmu_enable",
	  { "x86" }, { "x86_64", "x32" }, { "x86", "x32" }, .exec_returns_abi = true },
	{ "@(aarch64|arm)*", "el0_svc el0t_64_sync vector_swi",
	  { "arm" }, { "aarch64" }, { "arm" } },
	{ "s390*", "__s390x_sys_execve", { "s390" }, { "s390x" }, { "s390" } },
	/* On these, no number means one call to a 32-bit task and another to a 64-bit one. */
	{ "ppc*", "ppc_save_regs", { "ppc" }, { "ppc64", "ppc" } },
	{ "mips*", "mips_cpu_irq_init", { "mips" }, { "mips64", "mips64n32", "mips" } },
	{ "riscv64", "__riscv_sys_execve", { 0 }, { "riscv64" } },
	/* It has the kernel's generic numbers, as arm64 does. */
	{ "loongarch64", "", { 0 }, { "aarch64" } },
	/* clang-format on */
}, unknown_machine;

static struct error *find_machine(struct trace *trace, const struct syscall_machine **out)
{
	const char *uname = uname_of(trace->file).machine;
	const struct symbols *symbols;
	const struct symbol *list = NULL;
	size_t count = 0;

	if (!uname) {
		TRY(catalog_symbols(trace->catalog, &symbols));
		list = symbols_list(symbols, &count);
	}
	for (*out = machines; *out < machines + ARRAY_SIZE(machines); ++*out) {
		if (uname && !fnmatch((*out)->uname, uname, FNM_EXTMATCH))
			return NULL;
		for (size_t i = 0; i < count; i++)
			if (words_have((*out)->symbols, list[i].name))
				return NULL;
	}
	*out = &unknown_machine;
	return NULL;
}

/* "" if none of the @count tables has @number. */
static struct short_text look_up(const char *const *architectures, size_t count, int32_t number)
{
	struct short_text key = strf(" %d=", number);

	for (size_t i = 0; i < count && architectures[i]; i++) {
		const struct syscall_table *table = syscall_tables;

		while (strcmp(table->architecture, architectures[i]))
			table++;

		const char *name = strstr(table->names, key.text);

		if (name) {
			name += strlen(key.text);
			return strf("%.*s", (int)strcspn(name, " "), name);
		}
	}
	return (struct short_text){ "" };
}

static uint8_t effects_of(const char *name)
{
	return (words_have("execve execveat", name) ? SYSCALL_EXECS : 0) |
	       (words_have("fork vfork clone clone3", name) ? SYSCALL_FORKS : 0) |
	       (words_have("exit exit_group", name) ? SYSCALL_EXITS : 0) |
	       (strcmp(name, "sched_setaffinity") ? 0 : SYSCALL_SETS_AFFINITY);
}

/* By its text, so that a call is one row whichever ABI it was made in. */
static struct error *intern(struct syscall_names *names, const char *text,
			    struct interned_name **out)
{
	uint64_t key = fingerprint_add(FINGERPRINT_START, text, strlen(text));

	*out = map_get(&names->names.by_key, key);
	return *out ? NULL : interned_names_add_text(&names->names, key, text, out);
}

static struct error *describe(struct syscall_names *names, bool is_64_bit, int32_t number,
			      struct syscall_meaning *meaning)
{
	const struct syscall_machine *machine = names->machine;
	struct short_text texts[ABI_COUNT] = { 0 };

	texts[ABI_NATIVE] = is_64_bit ? look_up(machine->of_64_bit_kernel,
						ARRAY_SIZE(machine->of_64_bit_kernel), number)
				      : look_up(machine->of_32_bit_kernel,
						ARRAY_SIZE(machine->of_32_bit_kernel), number);
	texts[ABI_COMPAT] = names->has_compat
				    ? look_up(machine->compat, ARRAY_SIZE(machine->compat), number)
				    : texts[ABI_NATIVE];
	if (!strcmp(texts[ABI_NATIVE].text, texts[ABI_COMPAT].text))
		texts[ABI_EITHER] = texts[ABI_NATIVE];
	meaning->has_native_name = *texts[ABI_NATIVE].text;
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		if (!*texts[abi].text)
			texts[abi] = strf("syscall %d", number);
		TRY(intern(names, texts[abi].text, &meaning->names[abi]));
		meaning->effects[abi] = effects_of(texts[abi].text);
	}
	/* i386's exit has the number of x86-64's write. */
	meaning->effects[ABI_EITHER] =
		meaning->effects[ABI_NATIVE] | (meaning->effects[ABI_COMPAT] & ~SYSCALL_EXITS);
	return NULL;
}

struct error *syscall_names_add(struct syscall_names *names, struct trace *trace, int32_t number,
				struct syscall_meaning **out)
{
	bool is_64_bit = trace->file->abi.long_size == sizeof(uint64_t);
	bool is_full = names->by_number.count >= MAX_TABLE_NAMES;

	if (is_full && (*out = map_get(&names->by_number, OTHER_NUMBERS)))
		return NULL;
	if (!names->machine) {
		TRY(find_machine(trace, &names->machine));
		names->has_compat = is_64_bit && names->machine->compat[0];
		names->exec_returns_abi = names->machine->exec_returns_abi;
	}
	*out = arena_alloc(&names->names.arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	if (!is_full)
		TRY(describe(names, is_64_bit, number, *out));
	for (enum syscall_abi abi = 0; is_full && abi < ABI_COUNT; abi++)
		TRY(intern(names, OTHER_NAME, &(*out)->names[abi]));
	return map_put(&names->by_number, is_full ? OTHER_NUMBERS : (uint32_t)number, *out);
}

struct error *syscall_names_learn(struct syscall_names *names, struct syscall_meaning *meaning,
				  const char *text)
{
	struct interned_name **name = &meaning->names[ABI_NATIVE];

	/* "syscall 335" must stay, for the tasks that may be 32-bit ones. */
	if (names->has_compat && !meaning->has_native_name)
		TRY(intern(names, text, name));
	if (strcmp((*name)->text, OTHER_NAME)) {
		(*name)->text = text;
		(*name)->len = strlen(text);
	}
	meaning->effects[ABI_NATIVE] = effects_of(text);
	meaning->effects[ABI_EITHER] |= meaning->effects[ABI_NATIVE];
	return NULL;
}

void syscall_names_release(struct syscall_names *names)
{
	map_release(&names->by_number);
	interned_names_release(&names->names);
}
