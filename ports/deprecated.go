package ports

// Store is the former name of [Database].
//
// Deprecated: Use [Database].
type Store = Database

// Sighting is the former name of [RawRecord].
//
// Deprecated: Use [RawRecord].
type Sighting = RawRecord

// Inheritance is the former name of [LeaderState].
//
// Deprecated: Use [LeaderState].
type Inheritance = LeaderState

// Switchboard is the former name of [Coordination].
//
// Deprecated: Use [Coordination].
type Switchboard = Coordination
