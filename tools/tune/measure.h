/* measure.h: the MPI program of a trial, which is weft-tune itself:
 *
 *     weft-tune --as-rank LOADS SECONDS check|measure [NAME=VALUE...]
 *
 * Each rank puts the settings in its own environment before MPI_Init. There they outrank whatever
 * the user gave mpirun, on both series, and the user's arguments need no editing. A rank that is
 * still there after SECONDS ends itself.
 *
 * Rank 0 answers on standard output, in lines of TUNE_MARK, a word and what goes with it:
 *
 *     hosts A B        the two that are measured. B is missing if all ranks are on A
 *     time LOAD NS     of one message
 *     setting NAME V   with check: each of Weft's variables, if Weft is loaded
 *     carried          with check: Weft received the messages
 */
#ifndef TUNE_MEASURE_H
#define TUNE_MEASURE_H

#define TUNE_AS_RANK "--as-rank"
#define TUNE_MARK    "weft-tune-trial: "

/* Takes the arguments after TUNE_AS_RANK, and returns the exit status. */
int tune_rank_main(int count, char **arguments);

#endif
