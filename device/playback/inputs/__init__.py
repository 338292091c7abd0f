"""Where commands come from: the knob, standard input and the control socket."""
