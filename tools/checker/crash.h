/* Reports a crash of the code under test, as when an intrinsic confuses its strides. */
#ifndef TN_TOOLS_CRASH_H
#define TN_TOOLS_CRASH_H

/* From now on, a crash prints `message` and ends the command as failed. A call with null, which
 * must come before the next message, undoes that. */
void tn_on_crash(const char *message);

#endif
