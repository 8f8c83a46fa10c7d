// SPDX-License-Identifier: MIT
/*
 * libdw allocates 16 bytes for each register up to the highest that an instruction names, and a
 * copy of them all for each remembered state, so a few bytes of a file could cost gigabytes.
 */
#include "sources/perf/cfi-check.h"

#ifdef HAVE_LIBDW

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/scope.h"

#define MOST_ENTRIES (2 * 1024 * 1024)
#define MOST_CIES 32768
#define LARGEST_ENTRY (1 * MiB)
#define MOST_REGISTERS 256
#define MOST_STATES 64
#define LARGEST_EXPRESSION 64
#define LONGEST_LEB128 9

/* The operands of each instruction: a register, a number, an expression, or so many bytes. */
static const char *const operands[DW_CFA_high_user + 1] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_GNU_window_save] = "", /* on arm64, negate_ra_state */
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

struct checker {
	const GElf_Ehdr *header;
	bool is_eh_frame;
	Elf_Data *frames;
	uint8_t *starts; /* a bit for each byte of the frames at which a checked entry starts */
	size_t cie_count;
};

/* What a CIE says of its FDEs. */
struct fde_layout {
	size_t address_size;
	bool has_augmentation;
};

static uint64_t take_leb128(struct cursor *at)
{
	uint64_t value = 0;

	for (int i = 0; i < LONGEST_LEB128; i++) {
		uint64_t byte = cursor_uint(at, 1, "a number");

		value |= (byte & 0x7f) << 7 * i;
		if (byte < 0x80)
			return value;
	}
	at->missing = "a number";
	return 0;
}

static bool take_operand(struct cursor *at, char kind)
{
	if (kind >= '1' && kind <= '4')
		return cursor_take(at, kind - '0', "an advance");

	uint64_t value = take_leb128(at);

	if (kind == 'e')
		return value <= LARGEST_EXPRESSION && cursor_take(at, value, "an expression");
	return !at->missing && (kind != 'r' || value < MOST_REGISTERS);
}

static void check_instructions(struct cursor at)
{
	for (int states = 0; cursor_left(&at);) {
		uint8_t *place = (uint8_t *)cursor_take(&at, 1, "an instruction"), code = *place;
		/* Three instructions have an operand in their own six low bits. */
		const char *kinds = code <= DW_CFA_high_user	     ? operands[code]
				    : (code & 0xc0) == DW_CFA_offset ? "n"
								     : "";

		while (kinds && *kinds && take_operand(&at, *kinds))
			kinds++;
		states += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
		if (!kinds || *kinds || states < 0 || states > MOST_STATES) {
			*place = DW_CFA_high_user;
			return;
		}
	}
}

/* 0 for an encoding whose size varies. */
static size_t encoded_size(const struct checker *self, uint8_t encoding)
{
	if ((encoding & 0x70) >= DW_EH_PE_aligned)
		return 0;
	switch (encoding & 0x07) {
	case DW_EH_PE_absptr:
		return self->header->e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	case DW_EH_PE_udata2:
		return 2;
	case DW_EH_PE_udata4:
		return 4;
	case DW_EH_PE_udata8:
		return 8;
	default:
		return 0;
	}
}

static bool take_letter(const char **letters, char letter)
{
	return **letters == letter && ++*letters;
}

/* Takes only the letters that compilers write, in their order, so that libdw reads them alike. */
static bool read_layout(const struct checker *self, const Dwarf_CIE *cie, struct fde_layout *layout)
{
	struct cursor data =
		cursor_over(cie->augmentation_data, cie->augmentation_data_size, false);
	const char *letters = cie->augmentation;

	layout->address_size = encoded_size(self, DW_EH_PE_absptr);
	layout->has_augmentation = take_letter(&letters, 'z');
	if (!layout->has_augmentation)
		return !*letters;
	if (take_letter(&letters, 'P')) {
		size_t size = encoded_size(self, cursor_uint(&data, 1, "an encoding"));

		if (!size || !cursor_take(&data, size, "a personality"))
			return false;
	}
	if (take_letter(&letters, 'L'))
		cursor_take(&data, 1, "an encoding");
	if (take_letter(&letters, 'R'))
		layout->address_size = encoded_size(self, cursor_uint(&data, 1, "an encoding"));
	for (const char *flag = "SBG"; *flag; flag++)
		take_letter(&letters, *flag);
	return !*letters && !data.missing && layout->address_size;
}

static bool read_entry(const struct checker *self, Dwarf_Off offset, Dwarf_Off *next,
		       Dwarf_CFI_Entry *entry)
{
	return !dwarf_next_cfi(self->header->e_ident, self->frames, self->is_eh_frame, offset, next,
			       entry) &&
	       *next - offset <= LARGEST_ENTRY;
}

static bool is_checked(const struct checker *self, uint64_t offset)
{
	return offset < self->frames->d_size && self->starts[offset / 8] >> offset % 8 & 1;
}

static bool check_cie(struct checker *self, const Dwarf_CIE *cie)
{
	if (++self->cie_count > MOST_CIES || !read_layout(self, cie, &(struct fde_layout){ 0 }) ||
	    cie->initial_instructions > cie->initial_instructions_end)
		return false;
	check_instructions(cursor_over(cie->initial_instructions,
				       cie->initial_instructions_end - cie->initial_instructions,
				       false));
	return true;
}

static bool check_fde(const struct checker *self, const Dwarf_FDE *fde)
{
	struct cursor at = cursor_over(fde->start, fde->end - fde->start, false);
	struct fde_layout layout;
	Dwarf_CFI_Entry cie;

	if (!is_checked(self, fde->CIE_pointer) ||
	    !read_entry(self, fde->CIE_pointer, &(Dwarf_Off){ 0 }, &cie) ||
	    !dwarf_cfi_cie_p(&cie) || !read_layout(self, &cie.cie, &layout))
		return false;
	cursor_take(&at, 2 * layout.address_size, "a range");
	if (layout.has_augmentation)
		cursor_take(&at, take_leb128(&at), "an augmentation");
	if (at.missing)
		return false;
	check_instructions(at);
	return true;
}

/* Returns where the checked entries end. */
static size_t check_entries(struct checker *self)
{
	Dwarf_Off offset = 0, next;
	Dwarf_CFI_Entry entry;

	for (int i = 0; i < MOST_ENTRIES && read_entry(self, offset, &next, &entry); i++) {
		if (dwarf_cfi_cie_p(&entry) ? !check_cie(self, &entry.cie)
					    : !check_fde(self, &entry.fde))
			break;
		self->starts[offset / 8] |= 1 << offset % 8;
		offset = next;
	}
	return offset;
}

static bool is_index_sound(const struct checker *self, const struct cfi_tables *tables)
{
	struct cursor pairs = eh_frame_index_pairs(&tables->index.data);
	uint64_t from_frames = tables->index.address - tables->frames.address;

	while (cursor_left(&pairs)) {
		cursor_u32(&pairs, "a start");
		if (!is_checked(self, from_frames + (int32_t)cursor_u32(&pairs, "an entry")))
			return false;
	}
	return pairs.len;
}

void cfi_check(const GElf_Ehdr *header, bool is_eh_frame, struct cfi_tables *tables)
{
	Elf_Data *frames = &tables->frames.data;
	auto_free uint8_t *starts = calloc(frames->d_size / 8 + 1, 1);
	struct checker self = { header, is_eh_frame, frames, starts };

	/* The architectures that are unwound are all little-endian. */
	frames->d_size =
		starts && header->e_ident[EI_DATA] == ELFDATA2LSB ? check_entries(&self) : 0;
	if (!is_index_sound(&self, tables))
		tables->index.data.d_size = 0;
}

#endif

struct cursor eh_frame_index_pairs(const Elf_Data *index)
{
	static const uint8_t encoding[] = { 1, 0x1b, 0x03, 0x3b };
	struct cursor at =
		cursor_over(index ? index->d_buf : NULL, index ? index->d_size : 0, false);
	const void *header = cursor_take(&at, sizeof(encoding) + sizeof(uint32_t), "a header");
	uint64_t size = (uint64_t)cursor_u32(&at, "a count") * 2 * sizeof(uint32_t);
	const void *pairs = cursor_take(&at, size, "a table");

	return cursor_over(pairs, pairs && !memcmp(header, encoding, sizeof(encoding)) ? size : 0,
			   false);
}
