/* cases.h: the cases, which the table in main.c describes. Every rank calls each one, and it
 * returns only if all was well. Ranks are not synchronised between cases. */
#ifndef EXERCISE_CASES_H
#define EXERCISE_CASES_H

void case_sizes(void);
void case_datatypes(void);
void case_collectives(void);
void case_random(void);
void case_threads(void);
void case_dynamic_threads(void);
void case_hold(void);
void case_bystander(void);

/* collective_mixes.c */
void case_coll_mix(void);
void case_coll_threads(void);

/* collective_figures.c */
void case_coll_bits(void);
void case_coll_short(void);
void case_coll_huge(void);

/* matching.c */
void case_unexpected(void);
void case_wildcards(void);
void case_synchronous(void);

/* load.c */
void case_burst(void);
void case_flood(void);
void case_large(void);
void case_incast(void);
void case_late_receiver(void);

/* counted.c */
void case_pingpong(void);
void case_stream(void);
void case_all_to_all(void);

/* away.c */
void case_away(void);
void case_away_at_init(void);
void case_overlap(void);
void case_meet(void);
void case_staggered(void);
void case_last_word(void);

/* one_sided.c */
void case_put_get(void);
void case_put_fence(void);
void case_accumulate(void);
void case_passive(void);

/* operations.c */
void case_operations(void);

/* contention.c */
void case_counter(void);
void case_mutex(void);

/* dynamic.c */
void case_spawn(void);
void case_spawn_here(void);
void case_child(void);
void case_connect(void);

/* modes.c */
void case_persistent(void);
void case_buffered(void);
void case_freed(void);
void case_cancelled(void);
void case_self(void);
void case_huge(void);

/* backlog.c */
void case_backlog(void);

/* processes.c */
void case_fork(void);
void case_abort(void);
void case_killed(void);

/* stopped.c */
void case_stopped_receiver(void);
void case_stopped_sender(void);

/* waiting.c */
void case_long_receive(void);
void case_test_loops(void);

#endif
