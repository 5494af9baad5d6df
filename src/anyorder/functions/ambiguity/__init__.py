"""No role is guessed: where a default could give a wrong result, the user is told what to declare."""
