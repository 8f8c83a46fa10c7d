// SPDX-License-Identifier: MIT
/*
 * Prints, as C, libseccomp's names for the system calls of each architecture. It runs on the build
 * machine, so flyrec itself does not load that library.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* From the ABI of libseccomp.so.2. Nearly every machine has that library, and few its headers. */
uint32_t seccomp_arch_resolve_name(const char *name);
char *seccomp_syscall_resolve_num_arch(uint32_t architecture, int number);

#define NUMBERS_IN_RANGE 1000

/* MIPS's three ABIs, Arm's private calls, and x32 number theirs from these. */
static const int range_starts[] = { 0, 4000, 5000, 6000, 0xf0000, 0x40000000 };

static const char *const architectures[] = {
	"x86_64", "x86",  "x32",   "aarch64", "arm",	"riscv64",   "ppc64",
	"ppc",	  "s390", "s390x", "mips",    "mips64", "mips64n32",
};

static void print_range(uint32_t architecture, int start)
{
	for (int number = start; number < start + NUMBERS_IN_RANGE; number++) {
		char *name = seccomp_syscall_resolve_num_arch(architecture, number);

		if (name)
			printf("\t  \" %d=%s\"\n", number, name);
		free(name);
	}
}

int main(void)
{
	puts("#include \"analysis/syscall-names.h\"");
	puts("const struct syscall_table syscall_tables[] = {");
	for (size_t i = 0; i < sizeof(architectures) / sizeof(*architectures); i++) {
		uint32_t architecture = seccomp_arch_resolve_name(architectures[i]);

		if (!architecture) {
			fprintf(stderr, "libseccomp does not know %s; install 2.5 or later\n",
				architectures[i]);
			return EXIT_FAILURE;
		}
		printf("\t{ \"%s\",\n", architectures[i]);
		for (size_t j = 0; j < sizeof(range_starts) / sizeof(*range_starts); j++)
			print_range(architecture, range_starts[j]);
		puts("\t},");
	}
	puts("\t{ 0 },\n};");
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
