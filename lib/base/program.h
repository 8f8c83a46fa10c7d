/* SPDX-License-Identifier: MIT */
/* The search for a program in PATH. */
#pragma once

#include <limits.h>

/* Finds the program @name as execvp() would. Returns 0, or an errno. */
int program_search(const char *name, char found[PATH_MAX]);
