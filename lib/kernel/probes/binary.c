// SPDX-License-Identifier: MIT
#include "kernel/probes/binary.h"

#include <errno.h>
#include <fcntl.h>

#include "base/demangle.h"
#include "base/nearest.h"
#include "base/quantity.h"
#include "base/words.h"
#include "kernel/probes/locate.h"

/* Symbols may share their text, so a small file can have gigabytes of names. */
#define LARGEST_LIST (256 * MiB)

struct binary_symbols binary_symbols(const struct binary *binary)
{
	return (struct binary_symbols){ elf_file_symbols(&binary->file, SHT_DYNSYM),
					&binary->file };
}

bool binary_next_symbol(struct binary_symbols *symbols)
{
	do {
		while (!elf_symbol_next(&symbols->at)) {
			if (symbols->is_in_full_table)
				return false;
			symbols->at = elf_file_symbols(symbols->file, SHT_SYMTAB);
			symbols->is_in_full_table = true;
		}
	} while (strnlen(symbols->at.name, PROBE_LONGEST_SYMBOL + 1) > PROBE_LONGEST_SYMBOL);
	symbols->name_len = strcspn(symbols->at.name, "@");
	return true;
}

static bool is_function(const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

bool symbol_is_code(const GElf_Sym *symbol)
{
	return is_function(symbol) ||
	       (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && symbol->st_shndx != SHN_UNDEF);
}

struct error *binary_open(struct binary *binary, const char *name)
{
	*binary = BINARY_CLOSED;
	TRY(locate_binary(name, &binary->located));

	const char *path = binary->path = buf_string(&binary->located);

	binary->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (binary->fd < 0 || fstat(binary->fd, &binary->status))
		return error_os(errno, "open %s", path);
	/* The user chose this file, so its tables may have any size. */
	binary->file = elf_file_open(binary->fd, UINT64_MAX);
	if (binary->file.header.e_type != ET_EXEC && binary->file.header.e_type != ET_DYN)
		return error_new(ERR_USAGE,
				 "%s is neither an ELF program nor a shared library; for a script, "
				 "probe its interpreter",
				 path);
	return NULL;
}

void binary_close(struct binary *binary)
{
	elf_file_close(&binary->file);
	fd_leave_scope(&binary->fd);
	buf_release(&binary->located);
	*binary = BINARY_CLOSED;
}

/* On 32-bit Arm, the lowest bit of a symbol marks Thumb code, which the kernel cannot probe. */
static bool is_thumb(const struct binary *binary, uint64_t address)
{
	return binary_machine(binary) == EM_ARM && address & 1;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint32_t permission,
		      uint64_t *offset)
{
	GElf_Phdr segment;

	for (int i = 0; elf_file_next_segment(&binary->file, &i, &segment);) {
		if (!(segment.p_flags & permission) ||
		    address - segment.p_vaddr >= segment.p_filesz)
			continue;
		*offset = address - segment.p_vaddr + segment.p_offset;
		return true;
	}
	return false;
}

struct error *binary_code_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	if (is_thumb(binary, address))
		return error_new(ERR_UNSUPPORTED, "the kernel cannot probe Thumb code; use -marm");
	if (binary_offset_of(binary, address, PF_X, offset))
		return NULL;
	return error_new(ERR_USAGE,
			 "%s names the function but lacks its code, as a file of debugging "
			 "symbols does; give the file that runs",
			 binary->path);
}

static bool is_named(const struct binary_symbols *symbols, const char *name, size_t len)
{
	return symbols->name_len == len && !memcmp(symbols->at.name, name, len);
}

/* The demangled name, which lasts as long as @names; or the symbol's own. */
static const char *source_name(const char *symbol, struct string_list *names)
{
	auto_buf struct buf name = { 0 };

	if (arena_size(&names->strings) > LARGEST_LIST || !demangle(symbol, DEMANGLE_NAME, &name))
		return symbol;

	auto_error struct error *err = string_list_add(names, buf_string(&name));

	return err ? symbol : names->names.items[names->names.count - 1];
}

struct error *binary_explain_absence(const struct binary *binary, const char *name)
{
	struct binary_symbols symbols = binary_symbols(binary);
	struct nearest nearest = { .typed = name };
	auto_string_list struct string_list names = { 0 };
	size_t len = strlen(name);

	while (binary_next_symbol(&symbols)) {
		const char *written = source_name(symbols.at.name, &names);
		bool is_asked = is_named(&symbols, name, len) || !strcmp(written, name);
		const char *scope_end = strrchr(written, ':');

		if (is_asked && symbols.at.symbol.st_shndx == SHN_UNDEF)
			return error_new(ERR_USAGE,
					 "%s takes %s from a shared library; probe that library, "
					 "which ldd names",
					 binary->path, name);
		if (is_asked && !is_function(&symbols.at.symbol))
			return error_new(ERR_USAGE, "%s is data, not a function", name);
		if (!is_function(&symbols.at.symbol))
			continue;
		if (has_prefix(name, written) && name[strlen(written)] == '(')
			return error_new(
				ERR_USAGE,
				"%s has no %s; 'flyrec list --uprobes FILE' shows its overloads, and arguments to record go by position, as in (arg1:s32, path=arg2:string)",
				binary->path, name);
		if (!strncmp(symbols.at.name, name, len) && symbols.at.name[len] == '.')
			return error_new(ERR_USAGE, "the compiler made %s into %s; probe that",
					 name, symbols.at.name);
		if (scope_end && !strcmp(scope_end + 1, name))
			return error_new(
				ERR_USAGE,
				"%s has no function '%s'; give its scope too, as in %s, or write '*::%s'",
				binary->path, name, written, name);
		nearest_offer(&nearest, written);
	}
	return nearest_advise(
		&nearest,
		error_new(ERR_USAGE, "%s has no function '%s'; %s", binary->path, name,
			  symbols.at.table
				  ? "it may have been inlined, and 'flyrec list --uprobes FILE' "
				    "shows the others"
				  : "it is stripped of all but those it exports, so look in "
				    "another library, or use a build that is not stripped"));
}

bool binary_find_variable(const struct binary *binary, const char *name, size_t len,
			  uint64_t *address)
{
	bool is_found = false;

	for (struct binary_symbols symbols = binary_symbols(binary);
	     binary_next_symbol(&symbols);) {
		const GElf_Sym *symbol = &symbols.at.symbol;

		if (!is_named(&symbols, name, len) || symbol->st_shndx == SHN_UNDEF ||
		    GELF_ST_TYPE(symbol->st_info) == STT_TLS)
			continue;
		if (is_found && *address != symbol->st_value)
			return false;
		*address = symbol->st_value;
		is_found = true;
	}
	return is_found;
}

struct error *binary_check_probe(const struct binary *binary, const struct probe_spec *spec,
				 const char *name, const GElf_Sym *symbol)
{
	/* Go's names start with their package; the others in its programs are C's. */
	bool is_go = strchr(name, '.') && elf_file_has_section(&binary->file, ".go.buildinfo");

	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return error_new(ERR_USAGE,
				 "%s is an indirect function, which runs once to choose "
				 "among versions; probe one of those, or a caller",
				 name);
	if (is_go && spec->kind.is_return)
		return error_new(ERR_UNSUPPORTED, "Go moves its stacks, so a probe of the return "
						  "would crash the program; use --uprobe");
	if (is_go && spec->argument_count)
		return error_new(ERR_UNSUPPORTED, "Go passes arguments in registers of its own "
						  "choice; give the function alone");
	if (!spec->kind.is_return)
		return NULL;
	if (symbol->st_value == binary->file.header.e_entry)
		return error_new(ERR_USAGE,
				 "the program starts at %s, which never returns, and the probe "
				 "would overwrite its argc; use --uprobe",
				 name);
	if (strstr(name, ".cold"))
		return error_new(ERR_USAGE,
				 "%s is jumped to and not called, so the probe would overwrite its "
				 "stack; use --uprobe",
				 name);
	if (words_have("setjmp sigsetjmp getcontext swapcontext", name + strspn(name, "_")))
		return error_new(
			ERR_USAGE,
			"%s saves its return address, so a probe of the return would crash "
			"the program; use --uprobe",
			name);
	return NULL;
}

int binary_machine(const struct binary *binary)
{
	return binary->file.header.e_machine;
}

const char *argument_register(int machine, unsigned int position)
{
	static const struct {
		int machine;
		const char *names[8];
	} conventions[] = {
		{ EM_X86_64, { "%di", "%si", "%dx", "%cx", "%r8", "%r9" } },
		{ EM_AARCH64, { "%x0", "%x1", "%x2", "%x3", "%x4", "%x5", "%x6", "%x7" } },
		{ EM_RISCV, { "%a0", "%a1", "%a2", "%a3", "%a4", "%a5", "%a6", "%a7" } },
	};

	if (position - 1 >= ARRAY_SIZE(conventions->names))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (conventions[i].machine == machine)
			return conventions[i].names[position - 1];
	return NULL;
}

struct error *binary_print_names(struct string_list *names, struct buf *out)
{
	string_list_sort(names);
	array_for_each(name, &names->names) {
		if (name != names->names.items && !strcmp(*name, name[-1]))
			continue;
		buf_puts(out, *name);
		buf_putc(out, '\n');
	}
	return buf_check(out);
}

struct error *binary_list(const char *name, struct buf *out)
{
	auto_binary struct binary binary = BINARY_CLOSED;
	auto_string_list struct string_list names = { 0 };
	size_t size = 0;

	TRY(binary_open(&binary, name));
	for (struct binary_symbols symbols = binary_symbols(&binary);
	     binary_next_symbol(&symbols);) {
		auto_buf struct buf line = { 0 };

		if (!is_function(&symbols.at.symbol))
			continue;
		if (!demangle(symbols.at.name, DEMANGLE_SIGNATURE, &line))
			buf_append(&line, symbols.at.name, symbols.name_len);
		size += line.len;
		if (size > LARGEST_LIST)
			return error_new(ERR_LIMIT, "%s has more than %s of names", binary.path,
					 describe_size(LARGEST_LIST).text);
		TRY(string_list_add(&names, buf_string(&line)));
		TRY(buf_check(&line));
	}
	return binary_print_names(&names, out);
}
