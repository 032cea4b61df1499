// Refuses a plan while an earlier creation has no known result, since it might make a second object.

changes: [...{
	addr:              string
	creation_in_doubt: *false | bool
	if creation_in_doubt {
		error("\(addr) may exist already; import it, or make sure that it does not")
	}
}]
