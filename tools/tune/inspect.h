/* inspect.h: asking Open MPI, through MPI_T, what Weft's settings are and whether it is at work. */
#ifndef TUNE_INSPECT_H
#define TUNE_INSPECT_H

/* Call these around the traffic. They print the lines "setting" and "carried" of measure.h. */
void tune_inspect_begin(void);
void tune_inspect_end(void);

#endif
