"""The user's classifier, whichever library made it, in the forms that the attacks need."""
