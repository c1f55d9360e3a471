/*
 * Tally has the frame guesser of its own processor only. This stands in for the real header while
 * the guesser is compiled once more, for AArch64 and under other names, so that any machine can
 * fuzz it.
 */
#pragma once

#include "unwind/code.h"
#include "unwind/registers_aarch64.h"

#define guess_frame aarch64_guess_frame
#define frame_guess aarch64_frame_guess
#define frame_guess_extent aarch64_frame_guess_extent
#define frame_guess_is_start_up aarch64_frame_guess_is_start_up
#define frame_step aarch64_frame_step
#define frame_step_has_no_caller aarch64_frame_step_has_no_caller
#define frame_step_may_begin_frame aarch64_frame_step_may_begin_frame
#define frame_step_moves_stack_freely aarch64_frame_step_moves_stack_freely
#define frame_step_variant aarch64_frame_step_variant
#define path_find_saved aarch64_path_find_saved
#define path_load aarch64_path_load
#define path_note_doubt aarch64_path_note_doubt
#define path_pass_call aarch64_path_pass_call
#define path_search_code aarch64_path_search_code
#define path_search_fork aarch64_path_search_fork
#define path_search_fork_case aarch64_path_search_fork_case
#define path_search_free aarch64_path_search_free
#define path_search_new aarch64_path_search_new
#define path_search_start aarch64_path_search_start
#define path_search_take_fork aarch64_path_search_take_fork
#define path_search_visit aarch64_path_search_visit
#define path_store aarch64_path_store
