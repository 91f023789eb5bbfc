//! The stable code of every error. Programs depend on these names, so none is ever renamed.

/// Declares the classes, and the codes of each.
macro_rules! codes {
    ($($(#[$doc:meta])* $class:ident: $($code:ident)*;)*) => {
        /// What the caller should do about an error. It decides the exit status and the HTTP status.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Class { $($(#[$doc])* $class),* }

        super::named_enum! { Code { $($($code,)*)* } }

        impl Code {
            pub fn class(self) -> Class {
                match self { $($(Self::$code)|* => Class::$class),* }
            }
        }
    };
}

codes! {
    /// The input is bad. Nothing changed.
    Invalid: InvalidInput InvalidCursor InvalidLocation InvalidPolicy PolicyKeepsNothing InvalidSchedule
        InvalidSource InvalidImport DateOrderNeeded TimezoneNeeded UnknownPolicy SiteHasAnotherPolicy
        ServerNotSet TerminalNeeded InvalidUsage UnknownEvent MethodNotAllowed BodyTooLarge
        InstallationNotSet InvalidPattern InvalidParent InvalidConfiguration;
    /// The token lacks the right. Nothing changed.
    Forbidden: Unauthenticated RoleTooLow OutOfScope OutsideTenantBoundary;
    /// Something that the request names does not exist.
    NotFound: EnvironmentNotFound PolicyNotFound SiteNotFound BackupNotFound HoldNotFound TableNotFound
        SourceNotFound RunNotFound TokenNotFound RouteNotFound NotInTrash WebhookNotFound;
    /// The present state does not allow the request. Nothing changed.
    Refused: EnvironmentExists EnvironmentPaused EnvironmentDeleted EnvironmentNotDeleted
        EnvironmentHasRecords UndoPeriodEnded RootHasRecords PolicyBuiltIn PolicyInUse ExpiresMore
        SiteHasBackups SiteFromSource TableExists WrongTableState ClaimExpired LocationFenced
        EmptyCatalog NoBackupRecords WrongRunState KeyReused TokenExists SchemaNewer
        ConcurrentChange Declined CatalogCopied CatalogNotCopied RootOwnedElsewhere OwnerFileMissing
        SourceInDoubt SiteHeld NothingToUndo TooManyRequests WebhookExists;
    /// A server did not answer, or the work was interrupted. Trying again may help.
    Unavailable: CatalogUnavailable QueueUnavailable StorageUnavailable SourceUnavailable EnvironmentChanged
        TimedOut Internal Interrupted ServerUnavailable;
    /// A server said no. Trying again will not help until a person acts.
    Failed: SchemaOutdated MigrationFailed CatalogRefused CatalogUnreadable StorageRefused SourceRefused
        ServerUnsupported ReferencesVanished JobFailed CommandFailed;
}
