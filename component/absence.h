/* absence.h: the summary of a job in which Weft has no node. Either component may give it. */
#ifndef WEFT_ABSENCE_H
#define WEFT_ABSENCE_H

#define WEFT_ABSENCE_NO_OB1 "Open MPI's variable pml leaves out ob1. For Weft, pass --mca pml ob1"

/* Does nothing unless this is rank 0, and the settings ask for a summary. */
void weft_report_absence(const char *obstacle);

#endif
