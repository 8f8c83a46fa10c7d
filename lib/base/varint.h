/* SPDX-License-Identifier: MIT */
/* Keeps a struct of mostly small 64-bit numbers in few bytes, each in groups of 7 bits. */
#pragma once

#include "base/compiler.h"

/* @size is a multiple of 8. False if @room is too little, and then @out holds nothing useful. */
must_check bool varints_pack(const void *object, size_t size, uint8_t *out, size_t room);
/* @packed is from varints_pack(), never from a file. All zeroes gives all zeroes. */
void varints_unpack(const uint8_t *packed, void *object, size_t size);
